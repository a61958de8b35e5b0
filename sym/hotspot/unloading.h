#pragma once

#include "sym/hotspot/layout.h"

namespace numatop::sym::hotspot {

// Follows the JVM's count of unloaded classes. While that stands still, whatever ran at a sample
// is still at its address when the sample is read.
class Unloading {
public:
    Unloading(Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

    // Call after reading what it is to vouch for.
    void look();
    void look_past(Time time) {
        if (time > looked_at_) look();
    }

    uint32_t count() const { return count_; }
    // Nothing is known of the time before the first look, which is taken to have been quiet.
    Time quiet_since() const { return quiet_since_; }

private:
    Memory& memory_;
    const Layout& layout_;
    std::optional<VirtualAddress> counter_;
    uint32_t count_ = 0;
    Time looked_at_{}, quiet_since_{};
};

}  // namespace numatop::sym::hotspot
