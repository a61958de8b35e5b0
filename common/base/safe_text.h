#pragma once

#include <string>
#include <string_view>

// Names of processes, files and symbols are bytes that other users choose. They are kept as they
// are inside the program, and pass through one of these on the way out.
namespace numatop {

// Valid UTF-8 that a terminal only displays: each byte of a control character, a direction
// override or a broken sequence becomes \xNN.
std::string printable(std::string_view untrusted);

// One printable word that bash reads back as exactly these bytes.
std::string shell_word(std::string_view untrusted);

// Nearly every name is, and printable() leaves it as it is.
bool is_plain_ascii(std::string_view text);

}  // namespace numatop
