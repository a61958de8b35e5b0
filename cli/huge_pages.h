#pragma once

namespace numatop::cli {

// From now on, our memory comes in huge pages, which takes a quarter off the time for a large
// file. It is not for live runs: the kernel may move other processes' pages to find huge ones.
void prefer_huge_pages();

}  // namespace numatop::cli
