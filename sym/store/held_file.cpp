#include "sym/store/held_file.h"

#include <sys/resource.h>

#include <algorithm>

namespace numatop::sym {

FileKeeper::FileKeeper(const StoreOptions& options)
    : budget_(options.open_files),
      largest_table_(options.largest_table),
      guard_(std::make_shared<StallGuard>(options.stall_limit)) {
    if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        budget_ = std::min<size_t>(budget_, limit.rlim_cur / 4);
    }
}

Result<std::shared_ptr<HeldFile>> FileKeeper::hold(uint64_t device, const FilePlace& place) {
    auto file = TRY(OpenFile::open(guard_, device, place));
    make_room();
    return std::make_shared<HeldFile>(shared_from_this(), device, place, std::move(file));
}

void FileKeeper::make_room() {
    if (open_.empty() || open_.size() < budget_) return;
    std::vector<std::tuple<bool, uint64_t, HeldFile*>> order;
    for (HeldFile* held : open_) {
        const auto facts = held->file_->facts_now();
        order.emplace_back(facts && facts->is_deleted, held->last_read_, held);
    }
    std::ranges::sort(order);
    order.resize(order.size() / 8 + 1);
    for (const auto& [is_deleted, last_read, held] : order) held->close();
}

HeldFile::HeldFile(std::shared_ptr<FileKeeper> keeper, uint64_t device, FilePlace place,
                   std::shared_ptr<OpenFile> file)
    : keeper_(std::move(keeper)),
      device_(device),
      places_{std::move(place)},
      file_(std::move(file)),
      facts_(file_->facts_at_open()),
      last_read_(++keeper_->clock_) {
    keeper_->open_.insert(this);
}

HeldFile::~HeldFile() {
    keeper_->open_.erase(this);
}

bool HeldFile::is_open_and_unchanged() const {
    if (!file_) return false;
    const auto facts = file_->facts_now();
    return facts && facts->stamp == facts_.stamp;
}

void HeldFile::take_over(HeldFile& newer) {
    places_ = newer.places_;
    if (!newer.file_) return;
    file_ = std::move(newer.file_);
    keeper_->open_.erase(&newer);
    keeper_->open_.insert(this);
}

void HeldFile::close() {
    file_.reset();
    keeper_->open_.erase(this);
}

void HeldFile::keep(FileOffset offset, uint64_t count) {
    if (auto bytes = read(offset, count)) kept_.emplace_back(offset, *std::move(bytes));
}

size_t HeldFile::kept_bytes() const {
    size_t bytes = 0;
    for (const auto& [start, part] : kept_) bytes += part.size();
    return bytes;
}

Status HeldFile::reopen() {
    for (const FilePlace& place : places_) {
        auto file = OpenFile::open(keeper_->guard_, device_, place);
        if (!file || (*file)->facts_at_open().stamp != facts_.stamp) continue;
        keeper_->make_room();
        file_ = *std::move(file);
        keeper_->open_.insert(this);
        return {};
    }
    return fail("it can no longer be found");
}

Result<Buffer> HeldFile::read_within_bounds(FileOffset offset, uint64_t count) {
    for (const auto& [start, part] : kept_) {
        if (offset >= start && offset - start + count <= part.size())
            return part.slice(offset - start, count);
    }
    if (!file_) TRY(reopen());
    last_read_ = ++keeper_->clock_;
    auto bytes = file_->read(offset, count);
    if (!is_open_and_unchanged()) return fail("it was changed while in use");
    return bytes;
}

}  // namespace numatop::sym
