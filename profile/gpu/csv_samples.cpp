#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "common/base/text.h"
#include "profile/gpu/pc_samples.h"

namespace numatop::rocprof {
namespace {

// RFC 4180, with any line end. Blank lines are skipped.
class CsvRows {
public:
    explicit CsvRows(std::string_view text) : text_(text) {
        if (text_.starts_with("\xef\xbb\xbf")) at_ = 3;
    }

    // False at the end. Fields lose their outer quotes; doubled ones inside stay doubled.
    Result<bool> next(std::vector<std::string_view>& fields) {
        at_ = text_.find_first_not_of(" \t\r\n", at_);
        if (at_ == std::string_view::npos) return false;
        row_start_ = at_;
        fields.clear();
        for (;; ++at_) {
            fields.push_back(TRY(next_field()));
            if (at_ == text_.size() || text_[at_] != ',') return true;
        }
    }

    size_t line() const {
        const std::string_view before = text_.substr(0, row_start_);
        return 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
    }

private:
    Result<std::string_view> next_field() {
        const size_t start = at_;
        while (at_ < text_.size() && text_[at_] != ',' && text_[at_] != '\n' &&
               text_[at_] != '\r') {
            if (text_[at_] == '"') at_ = text_.find('"', at_ + 1);
            if (at_ == std::string_view::npos) return fail("line {} ends inside quotes", line());
            ++at_;
        }
        const std::string_view field = trimmed(text_.substr(start, at_ - start));
        const bool quoted = field.starts_with('"') && field.ends_with('"');
        return quoted ? trimmed(field.substr(1, field.size() - 2)) : field;
    }

    std::string_view text_;
    size_t at_ = 0, row_start_ = 0;
};

std::string undoubled(std::string_view field) {
    return absl::StrReplaceAll(std::string(field), {{"\"\"", "\""}});
}

}  // namespace

Result<PcSamples> parse_csv(std::string_view text) {
    CsvRows rows(text);
    std::vector<std::string_view> header, row;
    TRY(rows.next(header));
    const auto column = [&](std::string_view name) -> size_t {
        return std::ranges::find_if(header,
                                    [&](std::string_view field) {
                                        return absl::AsciiStrToLower(std::string(field)) == name;
                                    }) -
               header.begin();
    };
    const size_t time = column("sample_timestamp"), instruction = column("instruction"),
                 comment = column("instruction_comment"),
                 issued = column("wave_issued_instruction"), stall = column("stall_reason");
    if (instruction == header.size()) {
        return fail("its first line has no Instruction column between commas");
    }

    PcSamples samples{.has_addresses = false, .host_trap = stall == header.size()};
    Run& run = samples.runs.emplace_back();
    absl::flat_hash_map<std::pair<std::string_view, std::string_view>, int64_t> indexes;
    while (TRY(rows.next(row))) {
        // Files joined with cat repeat their header.
        if (row == header || std::ranges::all_of(row, &std::string_view::empty)) continue;
        if (row.size() != header.size()) {
            return fail("line {} has {} fields where the first line has {}", rows.line(),
                        row.size(), header.size());
        }
        row.emplace_back();  // what a missing column reads as
        // A spreadsheet may have rounded the time to 3.9E+14, which loses nothing that is ranked.
        if (time != header.size() && row[time].find_first_of("0123456789") != 0) {
            return fail("line {} is not a sample: its time is '{}'", rows.line(), row[time]);
        }
        const auto [known, is_new] =
            indexes.try_emplace({row[instruction], row[comment]}, run.instructions.size());
        if (is_new) {
            run.instructions.push_back(undoubled(row[instruction]));
            run.comments.push_back(undoubled(row[comment]));
        }
        if (const auto when = parse_integer(row[time])) samples.times.add(*when);
        SampleKey sample{.instruction = known->second};
        if (row[issued] == "0" && !row[stall].empty())
            sample.stall = samples.stalls.number_of(row[stall]);
        ++run.samples[sample];
    }
    return samples;
}

}  // namespace numatop::rocprof
