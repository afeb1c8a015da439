/* Laid out as the kernel's. What a signal does not fill in depends on si_signo and si_code. */
typedef struct {
	int si_signo;
	int si_errno;
	int si_code;
	union {
		struct {
			pid_t si_pid;
			uid_t si_uid;
			int si_status;
		};
		void *si_addr;
	};
} siginfo_t;
