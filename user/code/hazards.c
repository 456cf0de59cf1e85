#include "code/hazards.h"

#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/bytes.h"
#include "symbols/names/name.h"

static bool is_c_library(const struct code *code)
{
	return starts_with_any(code->info->soname,
			       STRINGS("libc.so", "libc.musl", "ld-linux", "ld-musl",
				       "libpthread.so", "libdl.so", "librt.so", "libm.so"));
}

static bool is_runtime(struct code *code)
{
	/* An allocator's only handler is the one around operator new's out-of-memory callback. */
	return is_c_library(code) ||
	       starts_with_any(code->info->soname,
			       STRINGS("libgcc_s.so", "libstdc++.so", "libc++.so", "libc++abi.so",
				       "libunwind", "libjemalloc", "libtcmalloc_minimal",
				       "libmimalloc"));
}

static bool is_static(const struct code *code)
{
	return code->info->is_program && !code->info->interpreter;
}

/* A static program holds a library function only if it uses it. */
static bool uses(struct code *code, const char *const *names)
{
	for (; *names; names++) {
		if (is_static(code) ? image_find(code->image, *names, NULL) != NULL
				    : image_imports(code->image, *names))
			return true;
	}
	return false;
}

static bool passes_dlopen(struct code *code)
{
	for (const char *const *name = STRINGS("dlopen", "dlmopen", "dlsym", "dlvsym"); *name;
	     name++) {
		if (image_takes_address(code->image, *name))
			return true;
	}
	return false;
}

static bool changes_sp(const struct body *body)
{
	struct code *code = body->code;
	size_t count = 0;

	if (body->sp_use == SP_USE_ORDINARY)
		return false;
	if (code_is_ocaml(code)) {
		/* OCaml loads it for each exception and each call of C, but stays in its fiber. */
		const struct symbol *aliases = image_symbols_at(code->image, body->start, &count);

		for (size_t i = 0; aliases && i < count; i++) {
			if (is_among(aliases[i].name,
				     STRINGS("caml_runstack", "caml_perform", "caml_resume")))
				return true;
		}
		if (!aliases || starts_with_any(aliases->name, STRINGS("caml")))
			return false;
	}
	/* A cold piece restores a stack pointer that its function has saved. */
	return !image_is_mid_frame(code->image, body->start);
}

struct body *const *code_sp_changers(struct code *code, size_t *count)
{
	/* Go's own switches are seen through its scheduler. */
	for (size_t i = 0;
	     !code->has_sp_changers && !code->info->is_go && i < code->info->code_count; i++) {
		struct bytes bytes = code_section_bytes(code, i);
		uint64_t start = code->info->code[i].start;
		struct extent extent;

		for (size_t at = 0; (at = code->architecture->find_sp_load(bytes.data, bytes.size,
									   at)) < bytes.size;) {
			if (!image_extent_at(code->image, start + at++, &extent))
				continue;
			struct body *body = code_body(code, extent.start);
			code->masks_sp |= body->masks_sp;
			if (changes_sp(body))
				*ARRAY_APPEND(code->sp_changers, code->sp_changer_count) = body;
			if (extent.end - start > at)
				at = extent.end - start;
		}
	}
	code->has_sp_changers = true;
	*count = code->sp_changer_count;
	return code->sp_changers;
}

static bool switches_stacks(struct code *code)
{
	size_t count;
	struct body *const *changers = code_sp_changers(code, &count);

	for (size_t i = 0; i < count; i++) {
		if (changers[i]->sp_use != SP_USE_JUMPS)
			return true;
	}
	/* greenlet moves the stack pointer by adding to it, as alloca does. */
	return image_find(code->image, "PyInit__greenlet", NULL);
}

static void find_application_hazards(struct code *code, struct module_hazards *module)
{
	enum handlers handlers = image_handlers(code->image);

	module->is_opaque = is_static(code) && (!image_find(code->image, "exit", NULL) ||
						image_has_names_from_nm(code->image));
	module->has_cleanups = handlers != HANDLERS_NONE;
	module->catches = handlers == HANDLERS_CATCH || code->info->is_rust ||
			  uses(code, STRINGS("__gxx_personality_v0", "__cxa_throw")) ||
			  (!is_static(code) && uses(code, STRINGS("_Unwind_RaiseException")));
	module->walks_stack =
		uses(code, STRINGS("backtrace", "unw_backtrace", "_ULx86_64_step",
				   "_ULaarch64_step", "unw_step")) ||
		(!is_static(code) && (uses(code, STRINGS("_Unwind_Backtrace")) ||
				      image_find(code->image, "_Unwind_Backtrace", NULL)));
	/* Rust's own handler takes no backtrace. */
	module->handles_signals =
		!code->info->is_rust && uses(code, STRINGS("sigaction", "signal", "__sysv_signal"));
	module->jumps_long =
		uses(code, STRINGS("longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"));
	module->is_profiled = uses(code, STRINGS("mcount", "_mcount", "__fentry__"));
	module->ends_threads = uses(code, STRINGS("pthread_exit", "pthread_cancel", "thrd_exit"));
	module->cancels_anywhere = uses(code, STRINGS("pthread_setcanceltype"));
	/* Rust's runtime has a signal stack only to report that the other one overflowed. */
	module->uses_signal_stack = !code->info->is_rust && uses(code, STRINGS("sigaltstack"));
	module->may_use_seccomp = uses(code, STRINGS("prctl", "syscall", "seccomp_load"));
	module->may_discard_code = uses(code, STRINGS("madvise", "__madvise"));
	module->passes_dlopen = passes_dlopen(code);
	module->survives_faults = code->info->is_go ||
				  (uses(code, STRINGS("siglongjmp", "longjmp", "__longjmp_chk")) &&
				   module->handles_signals);
	/* OpenSSL changes stacks only for a program that asks for asynchronous jobs. */
	if (starts_with_any(code->info->soname, STRINGS("libcrypto.so", "libssl.so")))
		return;
	module->switches_stacks = uses(code, STRINGS("swapcontext", "makecontext", "setcontext",
						     "ASYNC_start_job", "SSL_get_all_async_fds")) ||
				  switches_stacks(code);
}

static uint64_t find_execve(struct code *code)
{
	const struct architecture *architecture = code->architecture;

	if (!is_static(code) && !is_c_library(code))
		return 0;
	const struct symbol *symbol = image_find(code->image, "execve", NULL);
	if (symbol || !is_static(code))
		return symbol ? symbol->vaddr : 0;
	return code_find(code, architecture->exec_call, architecture->exec_call_size);
}

const struct module_hazards *module_hazards_of(struct code *code)
{
	if (code->hazards)
		return code->hazards;
	struct module_hazards *module = code->hazards = alloc_zeroed(1, sizeof(*module));

	module->is_runtime = is_runtime(code);
	module->execve_vaddr = find_execve(code);
	if (!is_c_library(code)) {
		module->execs = uses(code, STRINGS("execl", "execle", "execlp", "execv", "execve",
						   "execveat", "execvp", "execvpe", "fexecve"));
		module->execs |= is_static(code) && module->execve_vaddr;
		module->loads_code = !is_static(code) && uses(code, STRINGS("dlopen", "dlmopen"));
		module->forks = uses(code, STRINGS("fork", "_Fork", "__fork", "forkpty", "daemon",
						   "clone", "__clone")) ||
				(!module->is_runtime && uses(code, STRINGS("syscall")));
	}
	module->announces_loads = (is_c_library(code) || is_static(code)) &&
				  image_find(code->image, "_dl_debug_state", NULL);
	if (!module->is_runtime)
		find_application_hazards(code, module);
	else if (!is_c_library(code))
		module->catches = image_handlers(code->image) == HANDLERS_CATCH;
	return module;
}

bool code_looks_at_callers(struct code *code)
{
	size_t count;

	if (module_hazards_of(code)->is_runtime || code->hazards->scanned_for_callers)
		return code->hazards->looks_at_callers;
	code->hazards->scanned_for_callers = true;
	if (!code_is_small(code))
		return false;
	const struct symbol *symbols = image_symbols(code->image, &count);
	for (size_t i = 0; i < count; i++) {
		if (symbols[i].vaddr != code->info->entry_vaddr &&
		    name_kind_of(code->image, &symbols[i]) != NAME_COLD &&
		    code_body(code, symbols[i].vaddr)->reads_return_address)
			code->hazards->looks_at_callers = true;
	}
	return code->hazards->looks_at_callers;
}

static const char *hazard_for_all(struct code *code)
{
	const struct module_hazards *module = module_hazards_of(code);

	if (code->info->is_go)
		return "Go moves its stacks";
	if (code_is_ocaml(code))
		return "OCaml's garbage collector reads return addresses";
	if (module->switches_stacks)
		return "the program switches stacks";
	if (module->uses_signal_stack)
		return "the program has a signal stack";
	if (module->cancels_anywhere && module->has_cleanups)
		return "a thread may be cancelled anywhere";
	if (module->walks_stack && module->handles_signals)
		return HAZARD_CRASH_REPORT;
	/* After each call it reads the return address again, and crashes if that has changed. */
	if (code->masks_sp)
		return "speculative load hardening checks each return address";
	if (module->is_profiled)
		return "gprof's counter looks at every caller";
	if (module->is_opaque)
		return "the program is static and stripped";
	return NULL;
}

static const char *hazard_for_callers(const struct module_hazards *module)
{
	if (module->catches)
		return HAZARD_EXCEPTION;
	if (module->walks_stack)
		return "a backtrace may pass through it";
	return module->ends_threads ? "a thread may be unwound through it" : NULL;
}

struct hazards hazards_of(const struct program *program)
{
	struct hazards hazards = { 0 };

	for (size_t i = 0; i < program->count; i++) {
		struct code *code = program->modules[i];
		const struct module_hazards *module = module_hazards_of(code);

		hazards.announces_loads |= module->announces_loads;
		if (module->is_runtime)
			continue;
		hazards.catches |= module->catches;
		hazards.jumps_long |= module->jumps_long;
		hazards.sp_changers += code->sp_changer_count;
		hazards.loads_code |= module->loads_code;
		hazards.execs |= module->execs;
		hazards.forks |= module->forks;
		bool is_certain = code->info->is_go || code_is_ocaml(code);
		if (!hazards.for_all || is_certain)
			hazards.for_all = hazard_for_all(code);
		if (!hazards.for_callers)
			hazards.for_callers = hazard_for_callers(module);
		hazards.is_certain |= is_certain;
		hazards.switches_stacks += module->switches_stacks;
		hazards.may_use_seccomp |= module->may_use_seccomp;
		hazards.changes_stacks |= module->switches_stacks || module->uses_signal_stack;
		hazards.passes_dlopen |= module->passes_dlopen;
	}
	return hazards;
}

bool hazards_have_grown(const struct hazards *before, const struct hazards *now)
{
	return (now->for_all && !before->for_all) || (now->for_callers && !before->for_callers) ||
	       now->is_certain > before->is_certain || now->is_in_kernel > before->is_in_kernel ||
	       now->switches_stacks > before->switches_stacks ||
	       now->changes_stacks > before->changes_stacks ||
	       now->passes_dlopen > before->passes_dlopen || now->forks > before->forks ||
	       now->catches > before->catches || now->jumps_long > before->jumps_long ||
	       now->sp_changers > before->sp_changers || now->movers > before->movers;
}
