// openapi.json says each thing once, in these short forms:
//
// - "operations" has an entry for each route's name, with a "summary", any "parameters", any "body", and the
//   responses by their status. A text in place of a response is its description.
// - A "body" or a response's "content" is a media type, or the schema of JSON.
// - A schema with "properties" is an object. It requires each member whose name does not end in "?".
// - A schema with "items" is an array. Its "length" stands for both "minItems" and "maxItems".
// - A "$ref" that is a plain name refers to one of the schemas.
//
// Each kind of job has a file KIND.openapi.json in its folder, with the schemas of its request and its
// result.
#include "tools/service/http/openapi.hpp"

#include <nlohmann/json.hpp>

#include "io/text/text.hpp"
#include "tools/jobs/job_kind.hpp"
#include "tools/service/http/embedded_files.hpp"

namespace tactus::service::http {
namespace {

constexpr const char* kErrorResponse = "#/components/responses/Error";

void complete_schemas(Json& node) {
  if (!node.is_structured()) return;
  for (const auto& [key, child] : node.items()) {
    if (key != "properties") complete_schemas(child);
  }
  if (node.contains("$ref") && !node["$ref"].get<std::string>().starts_with('#'))
    node["$ref"] = "#/components/schemas/" + node["$ref"].get<std::string>();
  if (node.contains("items")) node.emplace("type", "array");
  if (node.contains("length")) {
    const int length = node["length"];
    node.erase("length");
    node.update({{"minItems", length}, {"maxItems", length}});
  }
  if (!node.contains("properties")) return;
  node.emplace("type", "object");
  Json members = std::exchange(node["properties"], Json::object());
  for (const auto& [name, schema] : members.items()) {
    complete_schemas(schema);
    node["properties"][name.substr(0, name.find('?'))] = schema;
    if (!name.ends_with('?')) node["required"].push_back(name);
  }
}

Json content_of(const Json& content) {
  if (content.is_string()) return {{content.get<std::string>(), Json::object()}};
  return {{"application/json", {{"schema", content}}}};
}

Json response_of(const std::string& status, Json response) {
  if (response.is_string()) response = {{"description", response}};
  if (response.contains("content")) response["content"] = content_of(response["content"]);
  if (status >= "400") response["$ref"] = kErrorResponse;
  return response;
}

Json operation_of(const Route& route, const Json& entry) {
  Json operation{{"operationId", route.name}};
  if (route.access == Access::kOpen) operation["security"] = Json::array();
  for (const auto& [key, value] : entry.items()) {
    if (io::is_digit(key.front())) {
      operation["responses"][key] = response_of(key, value);
    } else if (key == "body") {
      operation["requestBody"] = {{"required", true}, {"content", content_of(value)}};
    } else {
      operation[key] = value;
    }
  }
  operation["responses"]["default"]["$ref"] = kErrorResponse;
  return operation;
}

void add_job_kinds(Json& document) {
  for (const std::string& name : tools::job_kind_names()) {
    const Json kind = Json::parse(embedded_file(name + ".openapi.json").value());
    document["components"]["schemas"].update(kind.at("schemas"));
    Json& operations = document["operations"];
    operations["submitJob"]["body"]["oneOf"].push_back(Json::object({{"$ref", kind.at("request")}}));
    operations["getJobResult"]["200"]["content"]["oneOf"].push_back(
        Json::object({{"$ref", kind.at("result")}}));
  }
}

}  // namespace

Json describe_api(const std::vector<Route>& routes) {
  Json document = Json::parse(*embedded_file("openapi.json"));
  add_job_kinds(document);
  complete_schemas(document);
  Json paths;
  for (const Route& route : routes) {
    Json& path = paths[route.path];
    if (route.path.find("{id}") != std::string::npos) {
      const std::string id = route.path.starts_with("/api/v1/scans/") ? "ScanId" : "Id";
      path["parameters"][0]["$ref"] = "#/components/parameters/" + id;
    }
    path[io::lower_case(route.method)] = operation_of(route, document.at("operations").at(route.name));
  }
  document.erase("$comment");
  document.erase("operations");
  document["paths"] = std::move(paths);
  return document;
}

}  // namespace tactus::service::http
