#include "profile/recording/codec.h"

#include <cmath>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "profile/recording/bounds.h"
#include "profile/recording/schema.h"

namespace numatop::recording {
namespace {

using protozero::pbf_wire_type;

template <typename T>
concept Whole = std::is_integral_v<T> || std::is_enum_v<T>;

template <Whole T>
constexpr bool kIsSigned = kBounds<T>.least < T{};

template <Whole T>
uint64_t varint_of(T value) {
    if constexpr (kIsSigned<T>) return protozero::encode_zigzag64(static_cast<int64_t>(value));
    return static_cast<uint64_t>(value);
}

class Encoder {
public:
    Encoder(protozero::pbf_writer& out, const std::string& buffer) : out_(out), buffer_(buffer) {}

    template <typename T>
    void operator()(uint32_t number, const T& value) {
        if constexpr (requires { value.empty(); }) {
            if (value.empty()) return;
        }
        put(number, value);
    }

private:
    template <Whole T>
    void put(uint32_t number, const T& value) {
        out_.add_uint64(number, varint_of(value));
    }
    void put(uint32_t number, const Time& value) { put(number, value.count()); }
    void put(uint32_t number, const std::string& value) { out_.add_bytes(number, value); }
    void put(uint32_t number, const double& value) {
        if (std::isfinite(value)) out_.add_double(number, value);
    }

    template <typename T>
    void put(uint32_t number, const std::optional<T>& value) {
        if (value) put(number, *value);
    }

    template <typename T>
    void put(uint32_t number, const std::vector<T>& items) {
        if constexpr (Whole<T>) {
            std::string packed;
            for (const T item : items) protozero::add_varint_to_buffer(&packed, varint_of(item));
            put(number, packed);
        } else {
            for (const T& item : items) put(number, item);
        }
    }

    template <typename T>
    void put(uint32_t number, const T& message) {
        const size_t before = buffer_.size();
        {
            protozero::pbf_writer inner(out_, number);
            Encoder encoder(inner, buffer_);
            for_each_field(message, encoder);
        }
        // protozero drops an empty message, which would shift the indexes of a list.
        if (buffer_.size() == before) put(number, std::string());
    }

    protozero::pbf_writer& out_;
    const std::string& buffer_;  // the one that it writes to
};

// protozero reports bad input by throwing, and so does this.
struct Malformed : protozero::exception {};

class Decoder {
public:
    // `budget` is the memory that lists may still take.
    template <typename T>
    static void read_message(protozero::data_view bytes, T& message, size_t& budget) {
        for (Decoder decoder(bytes, budget); decoder.in_.next();) {
            decoder.wanted_ = decoder.in_.tag();
            for_each_field(message, decoder);
            if (decoder.wanted_ != 0) decoder.in_.skip();
        }
    }

    template <typename T>
    void operator()(uint32_t number, T& value) {
        if (number != wanted_) return;
        wanted_ = 0;
        get(value);
    }

    static constexpr bool reads_former_fields = true;
    template <typename T>
    void former(uint32_t number, T value, auto migrate) {
        if (number != wanted_) return;
        (*this)(number, value);
        migrate(std::move(value));
    }

private:
    Decoder(protozero::data_view bytes, size_t& budget) : in_(bytes), budget_(budget) {}

    static void require(bool condition) {
        if (!condition) throw Malformed();
    }

    protozero::pbf_reader& field_of_type(pbf_wire_type type) {
        require(in_.wire_type() == type);
        return in_;
    }
    protozero::data_view get_bytes() {
        return field_of_type(pbf_wire_type::length_delimited).get_view();
    }

    template <Whole T>
    static T from_varint(uint64_t varint) {
        if constexpr (kIsSigned<T>) {
            const int64_t value = protozero::decode_zigzag64(varint);
            require(value >= static_cast<int64_t>(kBounds<T>.least) &&
                    value <= static_cast<int64_t>(kBounds<T>.most));
            return static_cast<T>(value);
        }
        require(varint <= static_cast<uint64_t>(kBounds<T>.most));
        if constexpr (Enumeration<T>) return known_value(static_cast<T>(varint));
        return static_cast<T>(varint);
    }

    template <Whole T>
    void get(T& value) {
        value = from_varint<T>(field_of_type(pbf_wire_type::varint).get_uint64());
    }
    void get(Time& value) { value = Time(field_of_type(pbf_wire_type::varint).get_sint64()); }
    void get(std::string& value) { value = get_bytes().to_string(); }
    void get(double& value) {
        value = field_of_type(pbf_wire_type::fixed64).get_double();
        require(std::abs(value) < 1e100);  // so that no sum overflows
    }

    template <typename T>
    void get(std::optional<T>& value) {
        get(value.emplace());
    }

    template <typename T>
    void get(std::vector<T>& items) {
        if constexpr (Whole<T>) {
            for (const uint64_t varint :
                 field_of_type(pbf_wire_type::length_delimited).get_packed_uint64()) {
                items.push_back(from_varint<T>(varint));
            }
        } else {
            require(budget_ >= sizeof(T));
            budget_ -= sizeof(T);
            get(items.emplace_back());
        }
    }

    template <typename T>
    void get(T& message) {
        read_message(get_bytes(), message, budget_);
    }

    protozero::pbf_reader in_;
    size_t& budget_;
    uint32_t wanted_ = 0;
};

}  // namespace

std::string encode_snapshot(const Snapshot& snapshot) {
    std::string message;
    protozero::pbf_writer out(message);
    Encoder encoder(out, message);
    for_each_field(snapshot, encoder);
    return message;
}

Result<Snapshot> decode_snapshot(std::string_view message) {
    // No real row takes more than this many times its stored size.
    size_t budget = 16 * message.size() + (1 << 20);
    Snapshot snapshot;
    try {
        Decoder::read_message({message.data(), message.size()}, snapshot, budget);
    } catch (const protozero::exception&) {
        return fail("a field is malformed");
    }
    return snapshot;
}

}  // namespace numatop::recording
