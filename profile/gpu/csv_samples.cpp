#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include "common/base/text.h"
#include "profile/gpu/pc_samples.h"

namespace numatop::rocprof {
namespace {

// RFC 4180, with any line end and a spreadsheet's separators. It starts at the line that names the
// columns.
class CsvRows {
public:
    explicit CsvRows(std::string_view text) : text_(text) {
        constexpr size_t kLongestPreamble = 4096;
        const std::string start =
            absl::AsciiStrToLower(std::string(text.substr(0, kLongestPreamble)));
        const size_t name = start.find(kTimeColumn);
        if (name != std::string::npos) at_ = start.find_last_of("\r\n", name) + 1;
        if (text_.substr(at_).starts_with("\xef\xbb\xbf")) at_ += 3;
        const size_t separator = start.find_first_of(",;\t", at_);
        if (separator != std::string::npos) separator_ = start[separator];
    }

    // False at the end. Fields lose their outer quotes; doubled ones inside stay doubled.
    Result<bool> next(std::vector<std::string_view>& fields) {
        at_ = text_.find_first_not_of("\r\n", at_);
        if (at_ == std::string_view::npos) return false;
        row_start_ = at_;
        fields.clear();
        for (;; ++at_) {
            fields.push_back(TRY(next_field()));
            if (at_ == text_.size() || text_[at_] != separator_) return true;
        }
    }

    size_t line() const {
        const std::string_view before = text_.substr(0, row_start_);
        return 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
    }

private:
    Result<std::string_view> next_field() {
        const size_t start = at_;
        while (at_ < text_.size() && text_[at_] != separator_ && text_[at_] != '\n' &&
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
    char separator_ = ',';
};

std::string undoubled(std::string_view field) {
    return absl::StrReplaceAll(std::string(field), {{"\"\"", "\""}});
}

// Also as a spreadsheet saves it: 390,705,261.00, 390.705.261 or 3,9E+08.
std::optional<uint64_t> parse_cell_number(std::string_view field) {
    if (const auto plain = parse_integer(field)) return plain;
    std::string text(field);
    std::ranges::replace(text, ',', '.');
    if (std::ranges::count(text, '.') > 1) {
        constexpr size_t kGroupDigits = 3;
        if (const size_t last = text.rfind('.'); text.size() - last - 1 != kGroupDigits)
            text.resize(last);
        std::erase(text, '.');
    }
    double number = 0;
    if (!absl::SimpleAtod(text, &number) || !(number >= 0 && number < 0x1p63)) return std::nullopt;
    return static_cast<uint64_t>(number);
}

std::optional<bool> parse_cell_flag(std::string_view field) {
    if (const auto number = parse_cell_number(field)) return *number != 0;
    bool flag = false;
    return absl::SimpleAtob(std::string(field), &flag) ? std::optional(flag) : std::nullopt;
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
    const size_t time = column(kTimeColumn), instruction = column("instruction"),
                 comment = column("instruction_comment"),
                 issued = column("wave_issued_instruction"), stall = column("stall_reason");
    if (instruction == header.size()) {
        return fail("line {} names no Instruction column", rows.line());
    }

    PcSamples samples{.has_addresses = false, .host_trap = stall == header.size()};
    Run& run = samples.runs.emplace_back();
    absl::flat_hash_map<std::pair<std::string_view, std::string_view>, int64_t> indexes;
    while (TRY(rows.next(row))) {
        // Files joined with cat repeat their header.
        if (row == header || std::ranges::all_of(row, &std::string_view::empty)) continue;
        if (row.size() != header.size()) {
            return fail("line {} has {} fields where the header has {}", rows.line(), row.size(),
                        header.size());
        }
        row.emplace_back();  // what a missing column reads as
        if (time != header.size()) {
            const auto when = parse_cell_number(row[time]);
            if (!when)
                return fail("line {} is not a sample: its time is '{}'", rows.line(), row[time]);
            samples.times.add(*when);
            samples.times.rounded |= row[time].find('+') != std::string_view::npos;
        }
        const auto [known, is_new] =
            indexes.try_emplace({row[instruction], row[comment]}, run.instructions.size());
        if (is_new) {
            run.instructions.push_back(undoubled(row[instruction]));
            run.comments.push_back(undoubled(row[comment]));
        }
        SampleKey sample{.instruction = known->second};
        if (issued != header.size() && !row[stall].empty()) {
            const auto did_issue = parse_cell_flag(row[issued]);
            if (!did_issue) {
                return fail("line {} has '{}' for {}, not 0 or 1", rows.line(), row[issued],
                            header[issued]);
            }
            if (!*did_issue) sample.stall = samples.stalls.number_of(row[stall]);
        }
        ++run.samples[sample];
    }
    return samples;
}

}  // namespace numatop::rocprof
