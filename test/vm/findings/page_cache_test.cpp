// Programs that read a file, without mapping it, which another node has cached.
#include "test/vm/findings/scenario.h"

namespace numatop::test {
namespace {

class PageCache : public Scenario {
protected:
    // The report after the cure is also the local control.
    void expect_finding_and_cure(const std::string& reader, const std::string& file,
                                 const std::string& verb) {
        workloads_.emplace_back("taskset -c 0 " + reader);
        ++busy_threads_;
        const json finding = first_finding("page-cache");
        EXPECT_THAT(text_at(finding, "text"), HasSubstr(file + " is cached on node 1"));
        EXPECT_THAT(text_at(finding, "command"), testing::StartsWith(verb));
        EXPECT_TRUE(finding.at("gain").is_null()) << "an emulator shows no wait";
        expect_cure(finding);
    }
};

TEST_F(PageCache, many_runs_of_dd_are_cured_by_dropping_their_file) {
    if (!std::filesystem::exists(kLargeFileOnDisk)) GTEST_SKIP() << "needs " << kLargeFileOnDisk;
    const auto dd = fmt::format("busybox dd if={} of=/dev/null bs=64k", kLargeFileOnDisk);
    const auto drop = fmt::format("dd if={} iflag=nocache count=0", kLargeFileOnDisk);
    must_run(drop);  // another test may have read it on node 0
    must_run("taskset -c 1 " + dd);
    expect_finding_and_cure(fmt::format("busybox sh -c 'while {}; do :; done 2>/dev/null'", dd),
                            kLargeFileOnDisk, "dd if=");
    workloads_.clear();
    must_run(drop);
}

TEST_F(PageCache, sqlite_goes_to_its_file_in_tmpfs) {
    SKIP_WITHOUT_PROGRAM("sqlite3");
    const std::string file = scratch_ / "rows.db";
    must_run(
        fmt::format("taskset -c 1 sqlite3 {} 'pragma page_size = 65536; create table rows as "
                    "select zeroblob(60000) as body from generate_series(1, 640)'",
                    file));
    expect_finding_and_cure(
        fmt::format("sqlite3 {} >/dev/null < <(yes 'select sum(length(body)) from rows;')", file),
        file, "taskset");
}

}  // namespace
}  // namespace numatop::test
