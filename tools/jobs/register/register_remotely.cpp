#include "tools/jobs/register/register_remotely.hpp"

#include <nlohmann/json.hpp>

#include "tools/jobs/geometry_json.hpp"
#include "tools/jobs/register/pose_report.hpp"
#include "tools/latency/stopwatch.hpp"
#include "tools/service/http/json_input.hpp"

namespace tactus::tools {
namespace {

using registration::View;
using service::JobClient;
using service::Json;

template <class Element>
Json upload(JobClient& client, const std::vector<Element>& elements, const char* type) {
  return {{"array", client.upload(std::as_bytes(std::span(elements)))}, {"type", type}};
}

template <class Element>
std::vector<Element> stacked(std::span<const View> views, std::vector<Element> View::*plane) {
  std::vector<Element> stack;
  stack.reserve(views.size() * views.front().matrix.area());
  for (const View& view : views) stack.insert(stack.end(), (view.*plane).begin(), (view.*plane).end());
  return stack;
}

Json upload_volume(JobClient& client, const Volume& ct_hu) {
  const VoxelGrid& grid = ct_hu.grid;
  Json volume = upload(client, ct_hu.values, "float32");
  volume["size"] = grid.size;
  volume["origin"] = vector_json(grid.origin);
  volume["steps"] = {vector_json(grid.steps[0]), vector_json(grid.steps[1]), vector_json(grid.steps[2])};
  return volume;
}

void upload_views(JobClient& client, std::span<const View> views, Json& request) {
  request["values"] = "line_integrals";
  request["mask"] = upload(client, stacked(views, &View::mask), "uint8");
  request["views"] = upload(client, stacked(views, &View::line_integrals), "float32");
  request["views"]["matrix"] = {views.front().matrix.width, views.front().matrix.height};
  for (int index = 0; index < std::ssize(views); ++index) {
    request["views"]["numbers"].push_back(views[index].number.value_or(index));
    request["geometry"]["views"].push_back(view_json(views[index].geometry));
  }
}

Json json_of(const registration::Options& options) {
  Json json{{"measure", name_of(options.measure)},
            {"search_mm", options.search_mm},
            {"search_degrees", options.search_degrees},
            {"candidates", options.candidates},
            {"resolution", options.longest_side}};
  if (options.least_similarity) json["least_similarity"] = *options.least_similarity;
  return json;
}

}  // namespace

Registered register_remotely(JobClient& client, const Volume& ct_hu, std::span<const View> views,
                             const Transform& start, const registration::Options& options) {
  const Stopwatch watch;
  Json request{{"kind", "register"}, {"volume", upload_volume(client, ct_hu)}, {"options", json_of(options)}};
  upload_views(client, views, request);
  request["start"]["matrix"] = {start[0], start[1], start[2], {0, 0, 0, 1}};
  client.run(std::move(request));

  Registered registered{client.result(), client.picture(), {}, watch.elapsed_ms(), client.url()};
  const Json pose = service::parse_object(registered.pose_json);
  registered.result.similarity = pose.at("similarity");
  registered.result.drrs = pose.at("drrs");
  registered.result.converged = pose.at("converged");
  registered.result.reason = pose.at("reason");
  return registered;
}

}  // namespace tactus::tools
