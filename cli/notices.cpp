#include "cli/notices.h"

#include <algorithm>

#include "cli/command.h"

namespace numatop::cli {

void NoticeTeller::add(const Snapshot& snapshot) {
    constexpr size_t kMostNotices = 1000;  // a server may meet new files without names for years
    lost_ += snapshot.quality.lost;
    for (const Notice& notice : snapshot.measurement.notices) {
        if (!notice.bears_on_figures() || notices_.size() == kMostNotices) continue;
        const auto is_it = [&](const Notice& earlier) { return notice.repeats(earlier); };
        if (std::ranges::none_of(notices_, is_it)) notices_.push_back(notice);
    }
}

void NoticeTeller::turn_to(std::string subject) {
    subject_ = std::move(subject);
    lost_ = 0;
}

void NoticeTeller::tell_new() {
    while (told_ < notices_.size()) say(notices_[told_++].text());
}

void NoticeTeller::tell_rest() {
    tell_new();
    if (lost_ > 0) say(fmt::format("Lost samples, which no figure includes: {}.", lost_));
}

void NoticeTeller::say(std::string_view text) const {
    tell(subject_.empty() ? std::string(text) : fmt::format("{}: {}", subject_, text));
}

void tell_notices(const Snapshot& whole_run) {
    NoticeTeller teller;
    teller.add(whole_run);
    teller.tell_rest();
}

}  // namespace numatop::cli
