#include "sym/dwarf/lazy_section.h"

namespace numatop::sym::dwarf {
namespace {

constexpr uint64_t kPieceBytes = 16 << 10;
constexpr size_t kPiecesPerRead = 4;  // few enough to reuse one warm block of the heap
constexpr uint64_t kAllowanceOfSmallSections = 1 << 20;

}  // namespace

LazySection LazySection::in_pieces(uint64_t size, ReadPiece read) {
    LazySection section;
    section.read_piece_ = std::move(read);
    section.open_ = [size] { return Buffer::allocate(size); };
    return section;
}

LazySection LazySection::whole(std::function<Result<Buffer>()> read) {
    LazySection section;
    section.open_ = std::move(read);
    return section;
}

LazySection LazySection::from_start(Buffer contents, FillTo fill_to) {
    LazySection section = whole([contents = std::move(contents)] { return contents; });
    section.fill_to_ = std::move(fill_to);
    return section;
}

void LazySection::open() {
    data_ = std::exchange(open_, nullptr)().value_or(Buffer{});
    size_ = data_.size();
    allowance_ = static_cast<int64_t>(size_ * kMaxPassesOverSection + kAllowanceOfSmallSections);
    if (read_piece_) {
        is_loaded_.resize((size_ + kPieceBytes - 1) / kPieceBytes);
    } else if (!fill_to_) {
        loaded_bytes_ = size_;
    }
}

bool LazySection::load(size_t first_piece, size_t end_piece) {
    const uint64_t start = first_piece * kPieceBytes;
    const auto read = read_piece_(start, std::min(end_piece * kPieceBytes, size_) - start);
    if (!read) return false;
    std::ranges::copy(read->bytes(), &data_.writable()[start]);
    for (size_t piece = first_piece; piece < end_piece; ++piece) is_loaded_[piece] = true;
    loaded_bytes_ += read->size();
    return true;
}

Bytes LazySection::bytes(uint64_t offset, uint64_t count) {
    if (offset >= size() || count == 0) return {};
    count = std::min(count, size_ - offset);
    if (fill_to_ && offset + count > loaded_bytes_) {
        const auto filled = fill_to_(offset + count);
        if (!filled) {
            size_ = loaded_bytes_;  // it ends at the damage, which is not inflated again
            return {};
        }
        loaded_bytes_ = *filled;
    }
    const size_t end =
        read_piece_ && loaded_bytes_ < size_ ? (offset + count - 1) / kPieceBytes + 1 : 0;
    for (size_t piece = offset / kPieceBytes; piece < end;) {
        const size_t first = piece++;
        if (is_loaded_[first]) continue;
        while (piece < std::min(end, first + kPiecesPerRead) && !is_loaded_[piece]) ++piece;
        if (!load(first, piece)) return {};
    }
    return data_.bytes().subspan(offset, count);
}

Bytes LazySection::bytes_to_parse(uint64_t offset, uint64_t count) {
    if (offset >= size() || count > kMaxUnitBytes || allowance_ <= 0) return {};
    const Bytes found = bytes(offset, count);
    allowance_ -= static_cast<int64_t>(found.size());
    return found;
}

std::string_view LazySection::string_at(uint64_t offset) {
    for (const uint64_t window : {kFirstWindow, uint64_t{kMaxNameBytes}}) {
        ByteCursor in(bytes(offset, window));
        const std::string_view text = in.read_c_string();
        if (in.ok()) return text;
    }
    return {};
}

}  // namespace numatop::sym::dwarf
