#include "sym/unwind/frame_analysis.h"

#include "sym/unwind/x86/analysis.h"

namespace numatop::sym {

const FrameAnalysis* frame_analysis_for(const UnwindRegisters& registers) {
    if (registers != kX64Unwind && registers != kI386Unwind) return nullptr;
    return &x86::frame_analysis(registers == kX64Unwind);
}

}  // namespace numatop::sym
