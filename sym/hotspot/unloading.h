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
    // Whether that time can be vouched for. Of a JVM that has exited, the last moments cannot,
    // unless it was never seen to unload a class.
    bool look_past(Time time) {
        if (time > looked_at_) look();
        return time <= looked_at_ || count_ == 0 || !memory_.is_gone();
    }

    uint32_t count() const { return count_; }
    // What was unloaded before the first look may have gone just before it.
    Time quiet_since() const { return quiet_since_; }

private:
    Memory& memory_;
    const Layout& layout_;
    std::optional<VirtualAddress> counter_;
    uint32_t count_ = 0;
    Time looked_at_{}, quiet_since_{};
};

}  // namespace numatop::sym::hotspot
