/* Who ran pmbpf through sudo. */
#pragma once

/* If someone other than root did, makes them the invoker of core/rights.h. */
int sudo_find_invoker(void);
