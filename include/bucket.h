/*
 * The histogram's buckets, shared by the kernel side and user space. Values below 64 have a bucket
 * each; above, every power of two is cut into 32, so a bucket's middle is within 1.6% of its
 * values.
 */
#pragma once

#include <linux/types.h>

#define BUCKET_BITS 5
#define BUCKETS_PER_OCTAVE (1U << BUCKET_BITS)
#define BUCKET_COUNT ((64 - BUCKET_BITS + 1) * BUCKETS_PER_OCTAVE)

static inline __u32 bucket_of(__u64 value)
{
	/* BPF cannot count leading zeros, and a branch per step would multiply the verifier's work.
	 */
	__u64 rest = value >> BUCKET_BITS;
	__u64 shift = 0;

	for (__u32 step = 32; step; step >>= 1) {
		__u64 above = 0 - (rest >> step);

		__asm__("" : "+r"(above));
		above = (above >> 63) * step;
		rest >>= above;
		shift += above;
	}
	return (__u32)((shift << BUCKET_BITS) + (value >> shift));
}

#ifndef __bpf__
/* The same, in fewer instructions. */
static inline __u32 bucket_of_natively(__u64 value)
{
	__u32 shift = 63 - BUCKET_BITS - (__u32)__builtin_clzll(value | BUCKETS_PER_OCTAVE);

	return (shift << BUCKET_BITS) + (__u32)(value >> shift);
}
#endif

/* The least value that falls into the bucket. */
static inline __u64 bucket_low(__u32 bucket)
{
	if (bucket < 2 * BUCKETS_PER_OCTAVE)
		return bucket;
	return (__u64)(BUCKETS_PER_OCTAVE + bucket % BUCKETS_PER_OCTAVE)
	       << (bucket / BUCKETS_PER_OCTAVE - 1);
}
