#include "asm.h"

FUNCTION(nothing)
	ret
END(nothing)
