#include "test/support/scratch.h"

#include <filesystem>
#include <fstream>

#include "common/base/files.h"

namespace numatop::test {

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "numatop-test-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
}

Scratch::~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view contents) const {
    const std::filesystem::path file = *this / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << contents;
    return file;
}

std::string Scratch::read(std::string_view name) const {
    return read_file(*this / name, size_t{4} << 30).value_or("");
}

}  // namespace numatop::test
