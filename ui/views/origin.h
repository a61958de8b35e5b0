#pragma once

#include <ctime>
#include <optional>
#include <string>

#include "profile/snapshot/snapshot.h"

// Where and when a snapshot was taken.
namespace numatop::ui {

std::optional<std::tm> local_date(std::optional<Time> since_1970);

// "2027-01-02 03:00:00 UTC", in this machine's time zone; empty where unknown.
std::string date_text(std::optional<Time> since_1970);

// "db1, Linux 6.1.0, 2027-01-02 03:00:00 UTC", as far as they are known.
std::string origin_text(const Snapshot& snapshot);

}  // namespace numatop::ui
