#include "ui/export/folded.h"

#include <algorithm>
#include <span>

#include "common/base/hash.h"
#include "common/base/row_index.h"
#include "common/base/safe_text.h"
#include "ui/views/names.h"

namespace numatop::ui {
namespace {

enum class WordId : uint32_t {};
constexpr WordId kNoWord{UINT32_MAX};

bool is_counted(const TallyKey& key, Ranking samples) {
    if (samples <= Ranking::wait)
        return key.wait == Wait::waiting && (samples == Ranking::wait || is_remote(key.outcome));
    if (key.event != Event::access) return false;
    if (samples == Ranking::remote) return is_remote(key.outcome);
    return samples != Ranking::local || key.outcome == Outcome::local;
}

// Lines are compared as short runs of word ids, and each name is cleaned only once.
class Folder {
public:
    explicit Folder(const Code& code)
        : code_(code), function_words_(code.functions.size()), frame_words_(code.frames.size()) {
        text_.reserve(code.stack_frames.size() + 2 * code.stacks.size());
        lines_.reserve(code.stacks.size());
    }

    WordId word(std::string_view name) {
        std::string clean = printable(known(name).value_or("[unknown]"));
        std::ranges::replace(clean, ';', ':');
        const auto next = static_cast<uint32_t>(word_ends_.size() - 1);
        const uint32_t id = word_index_.find_or_add(
            hash_bytes(bytes_of(clean)), next,
            [&](uint32_t other) { return spelling_of(WordId{other}) == clean; });
        if (id == next) word_ends_.push_back((spellings_ += clean).size());
        return WordId{id};
    }

    void add(WordId comm, StackId stack, uint64_t samples) {
        const size_t first = text_.size();
        text_.push_back(comm);
        if (code_[stack].end == StackEnd::cut) text_.push_back(cut_);
        const std::span<const FrameId> frames = code_.frames_of(stack);
        for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
            FrameWords& words = frame_words_[raw(*frame)];
            if (words.function == kNoWord) words = words_of(*frame);
            text_.push_back(words.function);
            for (uint32_t at = words.inlined; inlined_[at] != kNoWord; ++at)
                text_.push_back(inlined_[at]);
        }
        lines_.push_back({first, text_.size() - first, samples});
    }

    void write(TextSink& out) {
        merge_equal_lines();
        std::ranges::stable_sort(lines_, std::greater{}, &FoldedLine::samples);
        std::vector<char> text;
        for (const FoldedLine& line : lines_) {
            size_t length = 0;
            for (const WordId id : std::span(text_).subspan(line.first, line.count)) {
                const std::string_view word = spelling_of(id);
                if (text.size() <= length + word.size())
                    text.resize(2 * (length + word.size() + 1));
                length += word.copy(&text[length], word.size());
                text[length++] = ';';
            }
            const fmt::format_int count(line.samples);
            text[length - 1] = ' ';
            out << std::string_view(text.data(), length)
                << std::string_view(count.data(), count.size()) << "\n";
        }
    }

private:
    struct FoldedLine {
        size_t first, count;  // in text_
        uint64_t samples;
    };

    struct FrameWords {
        WordId function = kNoWord;
        uint32_t inlined = 0;  // in inlined_
    };

    FrameWords words_of(FrameId frame) {
        std::optional<WordId>& function = function_words_[raw(code_[frame].function)];
        if (!function) function = word(code_[code_[frame].function].name);
        if (code_[frame].source.size() < 2) return {*function};
        const FrameWords words{*function, static_cast<uint32_t>(inlined_.size())};
        std::vector<Call> calls;
        append_calls(code_, frame, calls);
        for (auto call = calls.rbegin() + 1; call != calls.rend(); ++call)
            inlined_.push_back(word(call->name));
        inlined_.push_back(kNoWord);
        return words;
    }

    std::string_view spelling_of(WordId id) const {
        const size_t start = word_ends_[raw(id)];
        return std::string_view(spellings_).substr(start, word_ends_[raw(id) + 1] - start);
    }

    std::string_view ids_of(const FoldedLine& line) const {
        return {reinterpret_cast<const char*>(text_.data() + line.first),
                line.count * sizeof(WordId)};
    }

    void merge_equal_lines() {
        RowIndex index(lines_.size());
        for (uint32_t row = 0; row < lines_.size(); ++row) {
            const uint32_t hash = hash_bytes(bytes_of(ids_of(lines_[row])));
            const uint32_t first = index.find_or_add(hash, row, [&](uint32_t other) {
                return ids_of(lines_[other]) == ids_of(lines_[row]);
            });
            if (first != row) lines_[first].samples += std::exchange(lines_[row].samples, 0);
        }
        std::erase_if(lines_, [](const FoldedLine& line) { return line.samples == 0; });
    }

    const Code& code_;
    std::string spellings_;
    std::vector<size_t> word_ends_{0};
    RowIndex word_index_;
    std::vector<std::optional<WordId>> function_words_;
    std::vector<FrameWords> frame_words_;
    std::vector<WordId> inlined_{kNoWord};  // runs of calls, outermost first, each ended by kNoWord
    std::vector<WordId> text_;
    std::vector<FoldedLine> lines_;
    WordId cut_ = word(kCutMark);
};

}  // namespace

void write_folded(TextSink& out, const Snapshot& snapshot, Ranking samples) {
    Folder folder(snapshot.code);
    std::vector<uint64_t> stack_samples(snapshot.code.stacks.size());
    for (const Process* process : ranked_processes(snapshot)) {
        for (const Tally& tally : process->tallies) {
            if (!is_counted(tally.key, samples)) continue;
            stack_samples[raw(tally.key.stack)] += tally.sums.samples;
        }
        const WordId comm = folder.word(process->comm);
        for (const Tally& tally : process->tallies) {
            const uint64_t count = std::exchange(stack_samples[raw(tally.key.stack)], 0);
            if (count > 0) folder.add(comm, tally.key.stack, count);
        }
    }
    folder.write(out);
}

}  // namespace numatop::ui
