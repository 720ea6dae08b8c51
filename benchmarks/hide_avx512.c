/* With LD_PRELOAD, hides AVX-512 from every library in the process, since some have no switch for it.
 *
 * Linux can make the instruction CPUID fault (arch_prctl, ARCH_SET_CPUID). The handler then answers in its place.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* The bits of AVX-512, AVX10 and AMX in leaf 7 */
#define FIRST_EBX 0xdc230000u
#define FIRST_ECX 0x00005842u
#define FIRST_EDX 0x03c0010cu
#define SECOND_EAX 0x00200020u
#define SECOND_EDX 0x00080000u

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    if (info->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
        signal(number, SIG_DFL); /* a real fault, which now happens again */
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    __cpuid_count(leaf, part, a, b, c, d);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
    if (leaf == 7 && part == 0) b &= ~FIRST_EBX, c &= ~FIRST_ECX, d &= ~FIRST_EDX;
    if (leaf == 7 && part == 1) a &= ~SECOND_EAX, d &= ~SECOND_EDX;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void begin(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, 0);
    syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0);
}
