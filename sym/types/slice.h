#pragma once

#include <deque>

#include "sym/types/flow_graph.h"
#include "sym/types/function_facts.h"
#include "sym/types/knowledge.h"
#include "sym/types/module_data.h"

namespace numatop::sym::types {

// The computations of one function that lead to the addresses asked about, as a graph that may
// have loops. It is built backwards from each question, so that the rest of the function, and
// the types that only the rest uses, are never looked at.
class Slice {
public:
    using NodeId = uint32_t;

    struct Node {
        enum class Kind : uint8_t {
            unknown,
            described,  // its input, which the variables of `rows` are said to hold
            merge,      // any of its inputs
            sum,        // base and index
            load,       // from its first input; a second is what was stored in that stack slot
            product,
            multiple,
            result,
        };
        Kind kind = Kind::unknown;
        bool is_narrow = false;
        uint32_t operation = 0;
        Sum sum;
        std::vector<NodeId> inputs;
        std::vector<const FunctionFacts::Row*>
            rows;                 // of a sum: the variables in memory that it points into
        bool is_address = false;  // this sum is an operand in memory
    };

    Slice(ModuleData& module, const EntryPlace& function);

    const FlowGraph& flow() const { return flow_; }
    const FunctionFacts& facts() const { return facts_; }
    const Node& operator[](NodeId id) const { return nodes_[id]; }
    size_t size() const { return nodes_.size(); }

    // Adds the nodes that a sum depends on. Earlier nodes never depend on later additions.
    NodeId add(const Sum& sum, uint32_t operation);

    // How far a sum's constant lies from where a row's storage starts. Nothing for another base.
    std::optional<int64_t> distance_into(const FunctionFacts::Row& row, const Sum& sum,
                                         uint32_t operation);

    // A node's value as `factor` times that of an earlier one, plus a constant. Compilers multiply
    // by adding shifted copies, as in 24x = (2x + x) * 8.
    struct Multiple {
        NodeId of = 0;
        int64_t factor = 1, constant = 0;
    };
    Multiple as_multiple(NodeId id, size_t depth = 0) const;

    size_t memory_bytes() const;

private:
    // A register, or the stack slot at a distance from it.
    struct Holder {
        Register reg = kNoRegister;
        std::optional<int64_t> slot;
    };
    static constexpr NodeId kUnknown = 0;  // unlike other nodes, not one value

    NodeId make(Node node, std::function<void(Node&)> find_inputs = {});
    NodeId sum_node(const Sum& sum, uint32_t operation, bool is_narrow = false);
    NodeId address_node(const Sum& sum, uint32_t operation);
    NodeId load_node(const Sum& address, uint32_t operation);
    NodeId assigned(uint32_t operation, Register reg);
    NodeId held_before(Holder holder, uint32_t operation);
    NodeId held_in(Holder holder, uint32_t block, uint32_t end, bool includes_end);
    NodeId held_on_entry(Holder holder, uint32_t block);
    std::optional<NodeId> stored_by(uint32_t operation, Holder& holder);
    NodeId described(NodeId input, Register reg, uint32_t first, uint32_t last);
    bool is_frame_register(Register reg, uint32_t operation);
    Recovery call_frame_at(uint32_t operation);

    ModuleData& module_;
    FunctionFacts facts_;
    FlowGraph flow_;
    size_t steps_ = 0;  // for the question being added
    std::deque<Node> nodes_{Node{}};
    std::deque<std::pair<NodeId, std::function<void(Node&)>>> unfinished_;
    absl::flat_hash_map<std::pair<uint32_t, Register>, NodeId> assigned_;
    absl::flat_hash_map<std::tuple<uint32_t, Register, std::optional<int64_t>>, NodeId> on_entry_;
    absl::flat_hash_map<uint32_t, Recovery> call_frames_;
};

}  // namespace numatop::sym::types
