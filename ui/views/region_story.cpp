#include "ui/views/region_story.h"

#include <fmt/ranges.h>

#include <array>

#include "common/base/path_name.h"
#include "common/base/text.h"
#include "profile/snapshot/objects.h"
#include "ui/views/phrases.h"

namespace numatop::ui {
namespace {

constexpr size_t kChainsTold = 3, kNamesTold = 4, kLabelWidth = 11;
constexpr uint64_t kBasePageBytes = 4096, kLargestBasePageBytes = 64 << 10;

Line labelled(std::string_view label) {
    return Line(label, Tone::label).pad_to(kLabelWidth);
}

// The node with most of a slice. Its lead is clear from three quarters up.
struct SliceOwner {
    NodeId node = kNoNode;
    uint64_t most = 0, total = 0;

    void add(NodeId candidate, uint64_t amount) {
        total += amount;
        if (amount > most) std::tie(node, most) = std::pair(candidate, amount);
    }
    bool is_clear() const { return total > 0 && 4 * most >= 3 * total; }
    std::string_view symbol() const {
        constexpr std::string_view kSymbols =
            "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ#";
        if (!is_clear()) return total == 0 ? "." : "*";
        return kSymbols.substr(std::min<size_t>(raw(node), kSymbols.size() - 1), 1);
    }
};

std::string node_phrase(std::string_view preposition, NodeId node) {
    return node == kNoNode ? "" : fmt::format(" {} node {}", preposition, raw(node));
}

std::string chain_with_line(const Code& code, StackId stack) {
    const std::string line = source_line(calls_of(code, stack).front().source);
    return fmt::format("{}{}{}", base_name(line), line.empty() ? "" : " ",
                       chain_text(code, stack, Parameters::left_out, kNamesTold));
}

void add_placers(const Scene& scene, const Region& region, std::vector<Line>& lines) {
    const Code& code = scene.snapshot.code;
    std::vector<Placement> placements = placements_of(code, region);
    // A few late faults did not place an area that was full before we attached.
    std::erase_if(placements, [&](const Placement& placed) {
        const uint64_t bytes = placed.bytes.value_or(placed.pages * kBasePageBytes);
        return region.predates_attach && bytes < region.range.size() / 1000;
    });
    placements.resize(std::min(placements.size(), kChainsTold));
    for (const Placement& placed : placements) {
        lines.push_back(
            labelled("placed by")
                .add(fmt::format(
                    "~{}{}{}: ",
                    placed.bytes ? format_size(*placed.bytes) : counted(placed.pages, "fault"),
                    node_phrase("on", placed.memory_node), node_phrase("from", placed.cpu_node)))
                .add(chain_with_line(code, placed.stack), Tone::strong));
    }
    if (region.kind == RegionKind::file && !region.predates_attach) {
        lines.push_back(
            labelled("placed by").add("unknown: whoever first read the file", Tone::faint));
    }
    if (!region.predates_attach) return;
    lines.push_back(labelled("placed by")
                        .add(placements.empty() ? "unknown: before numatop attached"
                                                : "others, perhaps, before numatop attached",
                             Tone::faint));
}

void add_payers(const Scene& scene, const Tallies& tallies, std::vector<Line>& lines) {
    const Code& code = scene.snapshot.code;
    // Only the tallies of a process are read, so those of the region can stand in for them.
    Process users;
    for (const Tally* tally : tallies) users.tallies.push_back(*tally);
    std::vector<Group<StackId>> chains = by_chain(code, users);
    chains.resize(std::min(chains.size(), kChainsTold));
    for (const auto& [stack, counts] : chains) {
        if (counts.samples == 0) continue;
        Line line = labelled(counts.remote > 0 ? "paid by" : "used by");
        if (counts.remote > 0)
            line.add(fmt::format("{} remote", counts.remote), Tone::bad).add(" of ");
        line.add(counted(counts.samples, "sample")).add(": ");
        lines.push_back(line.add(chain_with_line(code, stack), Tone::strong));
    }
}

std::string object_facts(const Region& object) {
    const ObjectFacts& facts = *object.object;
    std::vector<std::string> parts;
    if (facts.blocks.size() == 1) {
        parts.push_back(
            fmt::format("{} at {:X}", format_size(facts.bytes), raw(object.range.start)));
    } else if (!facts.blocks.empty()) {
        parts.push_back(fmt::format("{} in {}{} blocks", format_size(facts.bytes),
                                    facts.blocks.size(),
                                    facts.blocks.size() == kMostListedBlocks ? " or more" : ""));
    }
    if (has_blocks(object) && !facts.site.empty())
        parts.push_back(
            fmt::format("{}allocated at {}", facts.may_be_reused ? "first " : "", facts.site));
    constexpr std::string_view kWays[] = {"",
                                          "grouped by the code that first touched their pages",
                                          "",
                                          "grouped by type",
                                          "",
                                          "named by a variable",
                                          "named by its pointer",
                                          ""};
    if (const std::string_view way = kWays[raw(facts.named_by)]; !way.empty())
        parts.emplace_back(way);
    return fmt::to_string(fmt::join(parts, ", "));
}

// The regions that its objects were taken out of would otherwise not lead to them.
void add_contents(const Scene& scene, const Tallies& tallies, std::vector<Line>& lines) {
    Process part;
    for (const Tally* tally : tallies) part.tallies.push_back(*tally);
    const double whole = sum_tallies(part).weight;
    std::vector<std::string> names;
    for (const auto& [object, counts] :
         group_tallies(part, {}, [](auto& key) { return key.object; })) {
        if (object == kNoObject || names.size() == kNamesTold || whole <= 0) continue;
        names.push_back(
            fmt::format("{} {:.0f}%", (*scene.process)[object].name, 100 * counts.weight / whole));
    }
    if (!names.empty())
        lines.push_back(
            labelled("holds").add(fmt::to_string(fmt::join(names, ", ")), Tone::strong));
}

void add_strips_and_chains(const Scene& scene, const Region& region, const Tallies& tallies,
                           std::vector<Line>& lines) {
    const auto [pages_on, used_from] = strips_of(scene.topology(), region);
    if (pages_on.width() > 0) lines.push_back(labelled("pages on").add(pages_on));
    if (used_from.width() > 0) lines.push_back(labelled("used from").add(used_from));
    std::ranges::move(region_chains(scene, region, tallies), std::back_inserter(lines));
}

}  // namespace

Strips strips_of(const os::Topology& topology, const Region& region) {
    std::array<SliceOwner, kStripSlices> pages, users;
    for (const SliceUse& use : region.strip) {
        if (use.slice >= kStripSlices) continue;
        pages[use.slice].add(use.node, use.probed_pages);
        users[use.slice].add(use.node, use.samples);
    }
    Line where, who;
    for (size_t slice = 0; slice < kStripSlices; ++slice) {
        const SliceOwner &page = pages[slice], &user = users[slice];
        Tone tone = user.total == 0 ? Tone::faint : Tone::plain;
        if (page.is_clear() && user.is_clear()) {
            const bool is_local = topology.locality(user.node, page.node) == os::Locality::local;
            tone = is_local ? Tone::good : Tone::bad;
        }
        where.add(page.symbol(), page.total == 0 ? Tone::faint : Tone::plain);
        who.add(user.symbol(), tone);
    }
    // The pages of a process that has exited, or is not being looked at, were not probed.
    return {std::ranges::any_of(pages, &SliceOwner::total) ? where : Line(),
            std::ranges::any_of(users, &SliceOwner::total) ? who : Line()};
}

std::string region_facts(const Region& region) {
    if (region.object) return object_facts(region);
    if (region.range.size() == 0) return "copied or cleared by the kernel";
    std::string facts = fmt::format("{}, {} at {:X}", name_of(region.kind),
                                    format_size(region.range.size()), raw(region.range.start));
    // The kernel states the base size for transparent huge pages too, so that size says nothing.
    if (region.page_bytes > (region.kind == RegionKind::hugetlb ? 0 : kLargestBasePageBytes))
        facts += fmt::format(", {} pages", format_size(*region.page_bytes));
    if (!region.policy.empty()) facts += ", policy " + region.policy;
    return facts;
}

std::vector<Line> region_chains(const Scene& scene, const Region& region, const Tallies& tallies) {
    std::vector<Line> lines;
    add_placers(scene, region, lines);
    add_payers(scene, tallies, lines);
    return lines;
}

std::vector<Line> region_story(const Scene& scene, const Region& region, const Tallies& tallies) {
    std::vector<Line> lines{Line(region.name, Tone::strong).add("  " + region_facts(region))};
    if (!region.object) add_contents(scene, tallies, lines);
    add_strips_and_chains(scene, with_footprint(*scene.process, region, tallies), tallies, lines);
    return lines;
}

std::vector<Line> footprint_story(const Scene& scene, const Tallies& tallies) {
    const Region footprint = footprint_of(*scene.process, tallies);
    if (footprint.name.empty()) return {};
    std::vector<Line> lines{labelled("mostly in")
                                .add(footprint.name, Tone::strong)
                                .add("  " + region_facts(footprint))};
    add_strips_and_chains(scene, footprint, tallies, lines);
    return lines;
}

}  // namespace numatop::ui
