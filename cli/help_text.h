#pragma once

#include <string>
#include <vector>

namespace numatop::cli {

// What --help says of one command, in the order shown.
struct Help {
    struct Entry {
        std::string names;  // with the name or the choices of its value
        std::string text;
    };
    struct Section {
        std::string title;
        std::vector<Entry> entries;
    };
    std::string summary;
    std::vector<Entry> examples;
    std::string usage;
    std::vector<Section> sections;
    std::string footer;
};

// Within 80 columns. contrib/completion.bash reads it.
std::string help_text(const Help& help);

}  // namespace numatop::cli
