#include "profile/snapshot/fields.h"
#include "test/unit/findings/findings_fixture.h"

namespace numatop {
namespace {

using testing::EndsWith;

class Sharing : public Findings {
protected:
    void SetUp() override {
        program();
        two_threads_use(0);
        line().address = VirtualAddress{0x4040};
        line().region = RegionIndex{0};
    }

    SharedLine& line() {
        auto& lines = snapshot().processes.back().shared_lines;
        return lines.empty() ? lines.emplace_back() : lines.back();
    }

    // Thread 10 + `thread` writes at this byte of the line.
    void write(int thread, int node, int byte, const std::string& member, uint64_t samples = 900) {
        const std::string function = "write_" + member;
        line().writers.push_back({ThreadId{10 + thread}, NodeId(node), stack({function}), samples,
                                  static_cast<double>(samples) / 1000, uint64_t{1} << byte});
        if (member.empty()) return;
        FieldInterner fields(snapshot().code);
        frame(function).field =
            fields.add({fields.add(sym::TypeLayout{"struct queue", 64}), member});
    }
};

TEST_F(Sharing, of_different_members_is_false_and_names_them) {
    write(0, 0, 0, "head");
    write(1, 1, 8, "tail");
    write(1, 1, 0, "head", 2);  // too rare to matter
    const Finding finding = only("shared-line");
    EXPECT_THAT(finding.text,
                EndsWith(": false sharing of struct queue.head and struct queue.tail."));
    EXPECT_THAT(finding.advice,
                HasSubstr("Give struct queue.head and struct queue.tail a cache line each"));
    EXPECT_THAT(
        finding.evidence,
        Contains(
            "thread 11 on node 1 writes struct queue.tail (byte 8 of the line) in write_tail"));
}

TEST_F(Sharing, of_one_member_in_neighbouring_elements_is_false) {
    write(0, 0, 0, "count");
    write(1, 1, 8, "count");
    EXPECT_THAT(only("shared-line").text, EndsWith(": false sharing of struct queue.count."));
    EXPECT_THAT(only("shared-line").advice, HasSubstr("pad the elements"));
}

TEST_F(Sharing, of_the_same_bytes_is_true) {
    write(0, 0, 8, "tail");
    write(1, 1, 8, "tail");
    EXPECT_THAT(only("shared-line").text, EndsWith(": true sharing of struct queue.tail."));
    EXPECT_THAT(only("shared-line").advice, testing::Not(HasSubstr("alignas")));
}

TEST_F(Sharing, may_be_both) {
    write(0, 0, 0, "lock");
    write(1, 1, 0, "lock");
    write(1, 1, 8, "tail");
    EXPECT_THAT(
        only("shared-line").text,
        EndsWith(": true sharing of struct queue.lock, and false sharing of struct queue.tail."));
}

TEST_F(Sharing, stays_false_when_a_thread_changes_nodes_and_needs_no_types) {
    write(0, 0, 0, "");
    write(0, 1, 0, "");
    write(1, 1, 8, "");
    EXPECT_THAT(only("shared-line").text, EndsWith(": false sharing."));
}

TEST_F(Sharing, is_not_judged_in_a_recording_without_offsets) {
    write(0, 0, 0, "head");
    write(1, 1, 8, "tail");
    line().writers[0].offsets = 0;
    EXPECT_THAT(only("shared-line").text, testing::Not(HasSubstr("sharing")));
}

}  // namespace
}  // namespace numatop
