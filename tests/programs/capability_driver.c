/* Stands in for the CUDA driver, as far as it tells the compute capability of
 * its one device: 9.0. */

enum { kSuccess = 0, kComputeCapabilityMajor = 75 };

int cuInit(unsigned flags) { return kSuccess; }

int cuDriverGetVersion(int* version) {
  *version = 13000;
  return kSuccess;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return kSuccess;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == kComputeCapabilityMajor ? 9 : 0;
  return kSuccess;
}
