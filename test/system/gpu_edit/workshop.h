#pragma once

#include <gmock/gmock.h>

#include <map>
#include <string>

#include "test/support/programs.h"
#include "test/support/scratch.h"

namespace numatop::test {

// A folder in which code objects are built, edited, and then judged by LLVM's tools.
class Workshop : public testing::Test {
protected:
    struct Listed {
        std::string text;
        uint64_t size = 0;
    };
    using Listing = std::map<uint64_t, Listed>;

    void SetUp() override;

    // In `script`, `codeobj` is our command.
    Ran attempt(const std::string& script) const;
    // The script must succeed in silence. Yields its output.
    std::string shell(const std::string& script) const;

    // Both make in.co. The first has the kernels `scale` and `copy`, a function and a global.
    void compile(const std::string& target, const std::string& flags = "") const;
    // The kernel `k`, then `after`.
    void assemble(const std::string& target, const std::string& body,
                  const std::string& after = "") const;

    // Makes out.co from in.co, has llvm-readelf read all of it, and yields our report.
    std::string edit(const std::string& options) const;
    // The edit must fail for this cause, and leave no file.
    void expect_refusal(const std::string& options, const std::string& cause) const;

    std::map<std::string, uint64_t> symbols_of(const std::string& file) const;
    Listing listing_of(const std::string& file, const std::string& options = "") const;
    std::string encoding_of(const std::string& target, const std::string& assembly) const;

    static uint64_t find(const Listing& listing, std::string_view mnemonic);
    // Where the short branch, or the s_getpc sequence, at this address leads.
    static uint64_t destination(const Listing& listing, uint64_t address);

    Scratch scratch_;
    int llvm_ = 19;  // the release of LLVM that builds and judges
};

// LLVM knows gfx1250 from release 22 on.
class Gfx1250 : public Workshop {
protected:
    void SetUp() override;
};

}  // namespace numatop::test
