#pragma once

#include <string>

#include "cli/input_options.h"
#include "common/base/output_file.h"

// Guards against an output file that was named by mistake.
namespace numatop::cli {

// Refuses to write over the file that is being read, the log, a program or library, or a file that
// COMMAND names.
Status check_not_input(const std::string& output, const InputOptions& input);

// The same, and refuses to write over any recording or perf.data file, as -o for -i would.
Status check_loses_no_samples(const std::string& output, const InputOptions& input);

bool is_recording_file(const std::string& path);

// The part of those that suits an output that is ELF itself: refuses a file whose code a process
// has mapped.
Status check_not_mapped(const std::string& output);

// For output that would only garble a terminal; `why` says what it is.
Status check_not_on_terminal(const std::string& path, std::string_view why);

// The columns that text for people may take: those of its terminal, if it goes to one.
size_t text_width(const OutputFile& file);

}  // namespace numatop::cli
