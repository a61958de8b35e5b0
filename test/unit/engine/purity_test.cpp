#include <gmock/gmock.h>

#include <regex>

#include "common/base/text.h"
#include "test/support/programs.h"

namespace numatop::test {
namespace {

// Whatever its code calls is in the table of undefined symbols of its object files.
TEST(Engine, MakesNoSystemCall) {
    SKIP_WITHOUT_PROGRAM("nm");
    const Ran ran =
        run(fmt::format("nm -uCj $(dirname {})/obj/profile/engine/*.o", numatop_path()));
    ASSERT_EQ(ran.status, 0) << ran.err;
    const std::regex does_no_io(
        "(_.*|mem[a-z]+|bcmp|str[a-z]+|l?l?round|ldexpf?|exp2f?|ceil|sqrt|pow|abort|"
        "operator .*|.*:|.* for .*)|"
        "(.* )?(std|absl|fmt|numatop)::.*");
    const std::regex reaches_the_system(
        ".*(_clock::now|filesystem|basic_[io]?f?stream|basic_filebuf|std::thread|condition_var|"
        "numatop::(os|perf)::(read|list|query|open|Root::|real_kernel)|numatop::(read|open)_).*");
    size_t symbols = 0;
    for (const std::string_view line : lines_of(ran.out)) {
        const std::string symbol(line);
        if (symbol.empty()) continue;
        EXPECT_TRUE(std::regex_match(symbol, does_no_io)) << symbol;
        EXPECT_FALSE(std::regex_match(symbol, reaches_the_system)) << symbol;
        ++symbols;
    }
    EXPECT_GT(symbols, 20);
}

}  // namespace
}  // namespace numatop::test
