#pragma once

#include "sym/unwind/frame_analysis.h"

namespace numatop::sym::x86 {

const FrameAnalysis& frame_analysis(bool is_64_bit);

}  // namespace numatop::sym::x86
