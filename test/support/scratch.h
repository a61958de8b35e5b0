#pragma once

#include <string>
#include <string_view>

namespace numatop::test {

// A fresh folder that is removed, with all in it, at the end of the test.
class Scratch {
public:
    Scratch();
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    const std::string& path() const { return path_; }
    std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

    // Makes the folders on the way, and yields the file's path.
    std::string write(std::string_view name, std::string_view contents) const;

    // Empty where the file is missing.
    std::string read(std::string_view name) const;

private:
    std::string path_;
};

}  // namespace numatop::test
