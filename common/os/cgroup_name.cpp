#include "common/os/cgroup_name.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/text.h"

namespace numatop::os {
namespace {

constexpr size_t kContainerIdLength = 64;
constexpr size_t kShortIdLength = 12;
constexpr size_t kPodUidLength = 36;
constexpr size_t kStaticPodUidLength = 32;

struct Container {
    std::string_view runtime, id;
};

std::string_view without_unit_suffix(std::string_view part) {
    const bool has_suffix = part.ends_with(".scope") || part.ends_with(".slice");
    return has_suffix ? part.substr(0, part.rfind('.')) : part;
}

// Under systemd a container is RUNTIME-ID.scope; otherwise it is RUNTIME/ID.
std::optional<Container> container_in(std::string_view parent, std::string_view part) {
    part = without_unit_suffix(part);
    if (part.size() < kContainerIdLength) return std::nullopt;
    const std::string_view id = part.substr(part.size() - kContainerIdLength);
    if (!std::ranges::all_of(id, absl::ascii_isxdigit)) return std::nullopt;
    const std::string_view prefix = part.substr(0, part.size() - id.size());
    const std::string_view hint = prefix.empty() ? parent : prefix;
    if (hint.ends_with("conmon-")) return Container{"conmon", id};
    if (hint.starts_with("docker") || hint == "moby") return Container{"docker", id};
    if (hint.starts_with("libpod")) return Container{"podman", id};
    if (hint.starts_with("crio")) return Container{"crio", id};
    return Container{"containerd", id};
}

// podUID, or under systemd kubepods-burstable-podUID.slice with underscores for its dashes.
std::optional<std::string> pod_uid_in(std::string_view part) {
    part = without_unit_suffix(part);
    const size_t at = part.rfind("pod");
    if (at == std::string_view::npos) return std::nullopt;
    std::string uid(part.substr(at + 3));
    if (uid.size() != kPodUidLength && uid.size() != kStaticPodUidLength) return std::nullopt;
    std::ranges::replace(uid, '_', '-');
    return uid;
}

// The kubelet keeps logs in pods/NAMESPACE_POD_UID and containers/POD_NAMESPACE_NAME-ID.log.
std::string kubernetes_name(const Root& root, const std::string& uid, std::string_view id) {
    std::string pod = "pod-" + uid.substr(0, uid.find('-'));
    for (const std::string& entry : root.list("var/log/pods")) {
        const auto fields = split(entry, "_");
        if (fields.size() == 3 && fields[2] == uid)
            pod = fmt::format("{}/{}", fields[0], fields[1]);
    }
    if (id.empty()) return "k8s:" + pod;
    const auto ending = fmt::format("-{}.log", id);
    for (const std::string& entry : root.list("var/log/containers")) {
        if (!entry.ends_with(ending)) continue;
        const std::string stem = entry.substr(0, entry.size() - ending.size());
        return fmt::format("k8s:{}/{}", pod, stem.substr(stem.rfind('_') + 1));
    }
    return fmt::format("k8s:{}/{}", pod, id.substr(0, kShortIdLength));
}

nlohmann::json read_runtime_file(const Root& root, const std::string& file) {
    return nlohmann::json::parse(root.read(file).value_or(""), nullptr, false);
}

std::string json_text_at(const nlohmann::json& json, const char* pointer) {
    const nlohmann::json::json_pointer where(pointer);
    return json.contains(where) && json[where].is_string() ? json[where].get<std::string>() : "";
}

// Empty where the runtime's files do not say.
std::string given_name(const Root& root, Container container) {
    if (container.runtime == "docker") {
        const auto file = fmt::format("var/lib/docker/containers/{}/config.v2.json", container.id);
        const std::string name = json_text_at(read_runtime_file(root, file), "/Name");
        return name.substr(name.starts_with('/') ? 1 : 0);
    }
    if (container.runtime == "podman") {
        for (const auto& entry : read_runtime_file(
                 root, "var/lib/containers/storage/overlay-containers/containers.json")) {
            if (json_text_at(entry, "/id") == container.id) return json_text_at(entry, "/names/0");
        }
    }
    return {};
}

std::string container_name(const Root& root, Container container) {
    const std::string name = given_name(root, container);
    return fmt::format("{}:{}", container.runtime,
                       name.empty() ? container.id.substr(0, kShortIdLength) : name);
}

// systemd writes a dash within a name as \x2d.
std::string unescaped_unit(std::string_view unit) {
    return absl::StrReplaceAll(std::string(unit), {{"\\x2d", "-"}});
}

}  // namespace

std::string readable_cgroup_name(const Root& root, std::string_view path) {
    std::optional<std::string> pod;
    std::string_view parent;
    std::string_view unit;
    for (const std::string_view part : split(path, "/")) {
        if (!pod) pod = pod_uid_in(part);
        if (const auto container = container_in(parent, part)) {
            return pod ? kubernetes_name(root, *pod, container->id)
                       : container_name(root, *container);
        }
        constexpr std::string_view kLxc = "lxc.payload.";
        if (part.starts_with(kLxc)) return fmt::format("lxc:{}", part.substr(kLxc.size()));
        if (part.ends_with(".service") || part.ends_with(".scope")) unit = part;
        parent = part;
    }
    if (pod) return kubernetes_name(root, *pod, "");
    if (unit.empty()) return std::string(path);
    // A unit may have cgroups of its own below it.
    const std::string_view below = path.substr(unit.data() + unit.size() - path.data());
    return unescaped_unit(unit) + std::string(below);
}

}  // namespace numatop::os
