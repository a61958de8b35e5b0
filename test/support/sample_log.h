#pragma once

#include <sys/mman.h>

#include <vector>

#include "common/perf/kernel.h"
#include "profile/source/live_source.h"

namespace numatop::test {

// A live source without the engine, and all that it has delivered.
class SampleLog final : private RecordSink {
public:
    struct Entry {
        perf::Sample sample;  // its views dangle
        SampleMeaning meaning;
    };

    explicit SampleLog(const SamplingOptions& options, perf::Kernel& kernel = perf::real_kernel())
        : source(
              open_live_source(options, os::read_topology(options.root).value(), kernel).value()) {}

    bool is_sampling() const { return source->measurement().source != Source::none; }

    void catch_up() {
        source->flush();
        source->deliver(*this).value();
    }

    template <typename Wanted>
    std::vector<Entry> samples_of(SampleRole role, Wanted wanted) {
        catch_up();
        std::vector<Entry> found;
        for (const Entry& entry : entries) {
            if (entry.meaning.role == role && wanted(entry.sample)) found.push_back(entry);
        }
        return found;
    }

    static double weight_of(const std::vector<Entry>& some) {
        double weight = 0;
        for (const Entry& entry : some) weight += entry.meaning.weight;
        return weight;
    }

    std::unique_ptr<LiveSource> source;
    std::vector<Entry> entries;
    uint64_t lost = 0;

private:
    void on_sample(const perf::Sample& sample, const SampleMeaning& meaning) override {
        entries.push_back({sample, meaning});
    }
    void on_record(const perf::Record& record) override {
        if (const auto* loss = std::get_if<perf::Lost>(&record)) lost += loss->count;
    }
};

// Small pages that no one has touched yet.
class FreshPages {
public:
    explicit FreshPages(size_t count)
        : bytes_(count * ::getpagesize()),
          start_(static_cast<char*>(::mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        ::madvise(start_, bytes_, MADV_NOHUGEPAGE);
    }
    FreshPages(const FreshPages&) = delete;
    FreshPages& operator=(const FreshPages&) = delete;
    ~FreshPages() { ::munmap(start_, bytes_); }

    void touch() {
        for (size_t at = 0; at < bytes_; at += ::getpagesize())
            *static_cast<volatile char*>(start_ + at) = 1;
    }

    bool faulted_in(const perf::Sample& sample) const {
        return raw(sample.pid) == ::getpid() && sample.data_address &&
               raw(*sample.data_address) - reinterpret_cast<uintptr_t>(start_) < bytes_;
    }

private:
    size_t bytes_;
    char* start_;
};

}  // namespace numatop::test
