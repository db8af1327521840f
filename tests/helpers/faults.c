// Preloaded into a command and all its children. It counts their changes to files in one shared counter, and
// FAULT says what happens at number FAULT_AT: "kill" ends the process group, "full" fills the disk from then on.
// With "nolock", flock is not supported.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static long* counter;

static int fault_is(const char* name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

__attribute__((constructor)) static void note_the_group(void) {
  char group[32];
  snprintf(group, sizeof group, "%d", getpgrp());
  setenv("FAULT_GROUP", group, 0);
}

// True if the call is to fail.
static int strikes(const char* path, int needs_space) {
  // The runtime's copy is hundreds of like steps, and would take most of the points.
  if (!getenv("FAULT_COUNTER") || strstr(path, "__pycache__") || strstr(path, "/runtime/vendorbox/")) return 0;
  // A check has a group of its own, and changes nothing in the project.
  if (getpgrp() != atoi(getenv("FAULT_GROUP"))) return 0;
  if (!counter) {
    int file = syscall(SYS_openat, AT_FDCWD, getenv("FAULT_COUNTER"), O_RDWR);
    counter = mmap(NULL, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
  }
  if (__sync_add_and_fetch(counter, 1) < atol(getenv("FAULT_AT"))) return 0;
  if (fault_is("kill")) kill(0, SIGKILL);
  if (!fault_is("full") || !needs_space) return 0;
  errno = ENOSPC;
  return 1;
}

#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, #name))
#define CHANGE(name, needs_space, path, parameters, arguments) \
  int name parameters { return strikes(path, needs_space) ? -1 : REAL(name) arguments; }

CHANGE(rename, 0, to, (const char* from, const char* to), (from, to))
CHANGE(unlink, 0, path, (const char* path), (path))
CHANGE(unlinkat, 0, path, (int folder, const char* path, int flags), (folder, path, flags))
CHANGE(rmdir, 0, path, (const char* path), (path))
CHANGE(link, 1, to, (const char* from, const char* to), (from, to))
CHANGE(linkat, 1, to, (int a, const char* from, int b, const char* to, int flags), (a, from, b, to, flags))
CHANGE(symlink, 1, to, (const char* from, const char* to), (from, to))

int mkdir(const char* path, mode_t mode) {
  return access(path, F_OK) && strikes(path, 1) ? -1 : REAL(mkdir)(path, mode);
}

ssize_t write(int file, const void* data, size_t size) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  int is_file = readlink(link, path, sizeof path - 1) > 0 && path[0] == '/' && strncmp(path, "/dev/", 5);
  return is_file && strikes(path, 1) ? -1 : syscall(SYS_write, file, data, size);
}

int flock(int file, int operation) {
  if (!fault_is("nolock")) return REAL(flock)(file, operation);
  errno = atoi(getenv("FAULT_AT"));
  return -1;
}
