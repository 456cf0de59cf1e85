#include "engine/stacks/records.h"

#include <sys/sysmacros.h>

#include "core/alloc.h"

#define WORD sizeof(uint64_t)
#define IP_REGISTER 0xff
#define ARM64_MODE_32_BIT 0x10
#define X86_CODE_SEGMENT_32_BIT 0x23

struct record_mapping {
	struct perf_event_header header;
	int pid, tid;
	uint64_t start, size, file_offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

/* DWARF's number for the register that comes at that place in a sample. */
static unsigned dwarf_number(unsigned place)
{
#ifdef __aarch64__
	return place == RULE_ARM64_PC ? IP_REGISTER : place;
#else
	static const uint8_t numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, IP_REGISTER };

	return place < sizeof(numbers) ? numbers[place] : place - 1;
#endif
}

static struct bytes bytes_of(const struct perf_event_header *record)
{
	return (struct bytes){ (const uint8_t *)record, record->size };
}

uint64_t record_time_ns(const struct perf_event_header *record)
{
	bool is_sample = record->type == PERF_RECORD_SAMPLE;

	return bytes_number(bytes_of(record), is_sample ? 3 * WORD : record->size - 2 * WORD, WORD);
}

uint64_t record_event_id(const struct perf_event_header *record)
{
	return bytes_number(bytes_of(record), WORD, WORD);
}

int record_sample_pid(const struct perf_event_header *record)
{
	return (int)bytes_number(bytes_of(record), 2 * WORD, sizeof(int));
}

static void read_chains(struct reader *reader, struct sample *sample)
{
	uint64_t count = read_number(reader, WORD);
	struct addresses *chain = NULL;

	for (uint64_t i = 0; i < count && !reader->failed; i++) {
		uint64_t address = read_number(reader, WORD);

		if (address < (uint64_t)PERF_CONTEXT_MAX) {
			if (chain)
				chain->count++;
			continue;
		}
		chain = address == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel_chain
			: address == (uint64_t)PERF_CONTEXT_USER ? &sample->user_chain
								 : NULL;
		if (chain)
			chain->items = (const uint64_t *)(reader->bytes.data + reader->offset);
	}
}

static void read_user_state(struct reader *reader, struct sample *sample)
{
	uint64_t abi = read_number(reader, WORD);

	sample->has_registers = abi != PERF_SAMPLE_REGS_ABI_NONE;
	sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	for (int i = 0; sample->has_registers && i < __builtin_popcountll(RECORD_REGISTERS); i++) {
		unsigned number = dwarf_number(i);

		*(number == IP_REGISTER ? &sample->ip : &sample->registers[number]) =
			read_number(reader, WORD);
	}

	uint64_t room = read_number(reader, WORD);
	uint64_t copied = room ? bytes_number(reader->bytes, reader->offset + room, WORD) : 0;
	sample->stack = bytes_slice(reader->bytes, reader->offset, copied);
}

static void read_note(const struct perf_event_header *note, struct sample *sample)
{
	struct returns_note *returns = &sample->returns;
	/* The ids, then the size of the raw data. */
	struct bytes raw = bytes_from(bytes_of(note), 4 * WORD + sizeof(uint32_t));
	size_t head = offsetof(struct returns_note, pending);

	/* If the note's own sample found no room, this is another's. */
	if (bytes_number(bytes_of(note), 2 * WORD + sizeof(int), sizeof(int)) !=
		    (uint64_t)sample->tid ||
	    !bytes_copy(raw, 0, returns, head) || returns->count > MAX_PENDING_RETURNS ||
	    !bytes_copy(raw, head, returns->pending, returns->count * sizeof(*returns->pending)))
		memset(returns, 0, head);
}

bool record_read_sample(const struct perf_event_header *record,
			const struct perf_event_header *note, struct sample *sample)
{
	struct reader reader = { bytes_of(record), sizeof(*record), false };

	memset(sample, 0, offsetof(struct sample, returns.pending));
	sample->is_in_kernel =
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
	sample->event_id = read_number(&reader, WORD);
	sample->pid = (int)read_number(&reader, sizeof(int));
	sample->tid = (int)read_number(&reader, sizeof(int));
	read_number(&reader, WORD); /* the time */
	sample->weight = read_number(&reader, WORD);
	read_chains(&reader, sample);
	if (reader.offset < record->size)
		read_user_state(&reader, sample);
	else if (!reader.failed && sample->user_chain.count)
		sample->ip = sample->user_chain.items[0];
	if (note)
		read_note(note, sample);
	return !reader.failed;
}

static void read_registers(const __u64 *saved, struct sample *sample)
{
#ifdef __aarch64__
	memcpy(sample->registers, saved, RULE_ARM64_PC * sizeof(*saved));
	sample->ip = saved[RULE_ARM64_PC];
	sample->is_32_bit = saved[RULE_ARM64_PC + 1] & ARM64_MODE_32_BIT;
#else
	/* Where struct pt_regs has each of DWARF's registers. */
	static const uint8_t places[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };
	const size_t ip_place = 16;

	for (size_t i = 0; i < sizeof(places); i++)
		sample->registers[i] = saved[places[i]];
	sample->ip = saved[ip_place];
	sample->is_32_bit = (uint16_t)saved[ip_place + 1] == X86_CODE_SEGMENT_32_BIT;
#endif
	sample->has_registers = true;
}

bool record_read_capture(const struct capture *capture, size_t size, struct sample *sample)
{
	const size_t head = offsetof(struct capture, returns.pending);
	const struct capture_segment *segments = capture->segments;

	if (size < head || capture->returns.count > MAX_PENDING_RETURNS)
		return false;
	size_t start = head + capture->returns.count * sizeof(struct pending_return);
	const uint8_t *bytes = (const uint8_t *)capture + start;

	if (start + segments[0].bytes + segments[1].bytes > size)
		return false;
	memset(sample, 0, offsetof(struct sample, returns));
	memcpy(&sample->returns, &capture->returns, start - offsetof(struct capture, returns));
	read_registers(capture->registers, sample);
	sample->stack = (struct bytes){ bytes, segments[0].bytes };
	sample->other_stack.address = segments[1].address;
	sample->other_stack.bytes = (struct bytes){ bytes + segments[0].bytes, segments[1].bytes };
	sample->has_holes = capture->has_holes;
	return true;
}

int record_read_mapping(const struct perf_event_header *record, struct mapping *mapping)
{
	const struct record_mapping *mapped = (const struct record_mapping *)record;
	static const char mark[] = " (deleted)";
	size_t length = strlen(mapped->path);

	if (length > strlen(mark) && strcmp(mapped->path + length - strlen(mark), mark) == 0)
		length -= strlen(mark);
	*mapping = (struct mapping){ .start = mapped->start,
				     .end = mapped->start + mapped->size,
				     .file_offset = mapped->file_offset,
				     .device = makedev(mapped->major, mapped->minor),
				     .inode = mapped->inode,
				     .path = alloc_printf("%.*s", (int)length, mapped->path) };
	return mapped->pid;
}
