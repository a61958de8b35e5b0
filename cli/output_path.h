#pragma once

#include <string>

#include "cli/input_options.h"

// Guards against an output file that was named by mistake.
namespace numatop::cli {

// Refuses to write over the file that is being read, the log, a program or library, or a file that
// COMMAND names.
Status check_not_input(const std::string& output, const InputOptions& input);

// The same, and refuses to write over any recording or perf.data file, as -o for -i would.
Status check_loses_no_samples(const std::string& output, const InputOptions& input);

// For an output that may well replace an ELF file: refuses one whose code a process has mapped.
Status check_not_mapped(const std::string& output);

}  // namespace numatop::cli
