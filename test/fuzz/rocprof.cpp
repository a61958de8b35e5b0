// rocprofv3's JSON and CSV.
#include "profile/gpu/rocprof.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    (void)numatop::rocprof::read_samples(std::string(data, data + size),
                                         {.name = "input", .symfs = "/nonexistent"});
    return 0;
}
