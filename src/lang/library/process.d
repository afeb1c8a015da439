/* Processes and threads, as Solaris describes them. */

typedef struct {
	time_t tv_sec;
	long tv_nsec;
} timestruc_t;

enum { SSLEEP = 1, SRUN, SZOMB, SSTOP, SONPROC = 6 };

/* Members that the translators leave out have no counterpart in Linux: using one is an error. */
typedef struct {
	int pr_flag;
	id_t pr_lwpid;
	uintptr_t pr_addr;
	uintptr_t pr_wchan;
	char pr_stype;
	char pr_state;
	char pr_sname;
	char pr_nice;
	short pr_syscall;
	char pr_oldpri;
	char pr_cpu;
	int pr_pri;
	char pr_name[16];
	processorid_t pr_onpro;
} lwpsinfo_t;

typedef struct {
	int pr_nlwp;
	pid_t pr_pid;
	pid_t pr_ppid;
	pid_t pr_pgid;
	pid_t pr_sid;
	uid_t pr_uid;
	uid_t pr_euid;
	gid_t pr_gid;
	gid_t pr_egid;
	uintptr_t pr_addr;
	size_t pr_size;
	size_t pr_rssize;
	char pr_fname[16];
	char pr_psargs[80];
} psinfo_t;

inline struct task_struct *curthread = __task;

inline char __thread_state[struct task_struct *T] =
	T->exit_state ? SZOMB :
	T->__state & 0xc ? SSTOP :
	T->__state ? SSLEEP :
	T->on_cpu ? SONPROC : SRUN;

translator lwpsinfo_t < struct task_struct *T > {
	pr_flag = T->flags;
	pr_lwpid = __pid_number(T->thread_pid);
	pr_addr = (uintptr_t)T;
	pr_state = __thread_state[T];
	pr_sname = "?SRZT?O"[__thread_state[T]];
	pr_pri = T->prio;
	pr_name = T->comm;
	pr_onpro = T->thread_info.cpu;
};

translator psinfo_t < struct task_struct *T > {
	pr_nlwp = T->signal->nr_threads;
	pr_pid = __pid_number(T->group_leader->thread_pid);
	pr_ppid = __pid_number(T->real_parent->group_leader->thread_pid);
	pr_pgid = __pid_number(T->signal->pids[PIDTYPE_PGID]);
	pr_sid = __pid_number(T->signal->pids[PIDTYPE_SID]);
	pr_uid = T->real_cred->uid.val;
	pr_euid = T->real_cred->euid.val;
	pr_gid = T->real_cred->gid.val;
	pr_egid = T->real_cred->egid.val;
	pr_addr = (uintptr_t)T;
	pr_fname = T->comm;
	/* Only the running process's memory can be read. */
	pr_psargs = T->mm != NULL && T->mm == curthread->mm ?
		__process_arguments(T->mm->arg_start, T->mm->arg_end) : stringof(T->comm);
};

inline psinfo_t *curpsinfo = xlate < psinfo_t * > (curthread);
inline lwpsinfo_t *curlwpsinfo = xlate < lwpsinfo_t * > (curthread);
inline pid_t ppid = curpsinfo->pr_ppid;
