/* The kernel's types, with only the fields in use. libbpf finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct rq {
	__u64 clock;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	__u64 nr_migrations;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay, last_arrival, last_queued;
};

struct signal_struct {
	atomic_t live;
	unsigned long long sum_sched_runtime;
	int group_exit_code;
	unsigned int flags;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct {
	unsigned long end_code, start_stack;
	struct uprobes_state uprobes_state;
};

struct inode {
	unsigned long i_ino;
	long long i_size;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_pgoff;
	struct file *vm_file;
};

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct uprobe *active_uprobe;
	struct return_instance *return_instances;
	unsigned int depth;
};

struct task_struct {
	unsigned int __state;
	int pid, tgid;
	__u64 start_time;
	char comm[16];
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct mm_struct *mm;
	struct uprobe_task *utask;
	struct sched_entity se;
	struct sched_info sched_info;
	unsigned long nvcsw, nivcsw;
	unsigned long min_flt, maj_flt;
	unsigned long sas_ss_sp, sas_ss_size;
};

#pragma clang attribute pop

#define MAX_PID_NS_LEVEL 32
#define MAX_URETPROBE_DEPTH 64
#define SIGNAL_GROUP_EXIT 0x4
#define SIGTRAP 5
#define EXIT_SIGNAL_MASK 0x7f

#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
