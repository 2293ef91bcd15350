/* Stands in for the driver's libnvidia-ml.so.1, with one GPU. The file that FAKE_GPU names has the MiB in use, and
 * then "PID MIB c" for each process that computes, or "PID MIB g" for one that draws. The file that
 * FAKE_GPU_ENERGY names has the energy counter's millijoules; without it, the GPU has no counter. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kSuccess = 0, kNotSupported = 3, kNotFound = 6, kInsufficientSize = 7, kGpuIsLost = 15 };

typedef struct {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpu_instance, compute_instance;
} Process;

static int list(char wanted, unsigned long long* used, unsigned* count, Process* processes) {
  FILE* file = fopen(getenv("FAKE_GPU"), "r");
  if (file == NULL) return kGpuIsLost;
  const unsigned room = *count;
  Process process = {0};
  char kind = 0;
  *count = 0;
  if (fscanf(file, "%llu", used) != 1) *used = 0;
  while (fscanf(file, "%u %llu %c", &process.pid, &process.bytes, &kind) == 3) {
    process.bytes <<= 20;
    if (kind == wanted && ++*count <= room) processes[*count - 1] = process;
  }
  fclose(file);
  return *count <= room ? kSuccess : kInsufficientSize;
}

static int say(const char* text, char* letters, unsigned room) {
  snprintf(letters, room, "%s", text);
  return kSuccess;
}

int nvmlInit_v2(void) { return kSuccess; }
int nvmlShutdown(void) { return kSuccess; }
int nvmlSystemGetDriverVersion(char* letters, unsigned room) { return say("580.1", letters, room); }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** gpu) {
  *gpu = gpu + index;
  return kSuccess;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** gpu) {
  *gpu = gpu;
  return strcmp(uuid, "GPU-fake") == 0 ? kSuccess : kNotFound;
}

int nvmlDeviceGetTotalEnergyConsumption(void* gpu, unsigned long long* millijoules) {
  const char* path = getenv("FAKE_GPU_ENERGY");
  FILE* file = path == NULL ? NULL : fopen(path, "r");
  if (file == NULL) return kNotSupported;
  const int numbers = fscanf(file, "%llu", millijoules);
  fclose(file);
  return numbers == 1 ? kSuccess : kGpuIsLost;
}

int nvmlDeviceGetUUID(void* gpu, char* letters, unsigned room) { return say("GPU-fake", letters, room); }
int nvmlDeviceGetName(void* gpu, char* letters, unsigned room) { return say("Fake 1", letters, room); }

int nvmlDeviceGetMemoryInfo(void* gpu, unsigned long long total_free_used[3]) {
  unsigned none = 0;
  const int status = list(0, &total_free_used[2], &none, NULL);
  total_free_used[2] <<= 20;
  total_free_used[0] = 8ULL << 30;
  return status;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* gpu, unsigned* count, Process* processes) {
  unsigned long long used = 0;
  return list('c', &used, count, processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(void* gpu, unsigned* count, Process* processes) {
  unsigned long long used = 0;
  return list('g', &used, count, processes);
}
