#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "test/support/scratch.h"
#include "ui/export/text_sink.h"

namespace numatop::ui {

// An escape, a line end, quotes, a formula, a frame separator, broken UTF-8 and a wide character.
inline const std::string kTaint = "=\x1b[2J\n\"a\",;\xff\xe6\x97\xa5";

inline std::string written_by(const std::function<void(TextSink&)>& write) {
    const test::Scratch scratch;
    OutputFile file = OutputFile::create(scratch / "out").value();
    TextSink out(file);
    write(out);
    EXPECT_TRUE(out.flush());
    EXPECT_TRUE(file.publish());
    return scratch.read("out");
}

}  // namespace numatop::ui
