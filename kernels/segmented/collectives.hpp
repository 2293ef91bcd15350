// MPI's collectives on segmented arrays. They queue their work, and can be recorded.
#pragma once

#include <stdexcept>
#include <type_traits>

#include "kernels/segmented/exchanges.hpp"
#include "kernels/segmented/segmented.hpp"

namespace tactus {

/// Plain memory on one device of a group, or on kHost.
template <class T>
struct Place {
  int rank;
  T* data;
};

inline void require(bool condition, const char* need) {
  if (!condition) throw std::invalid_argument(need);
}

/// Copies from any split to any other, overlaps included.
template <class T>
void copy(const Segmented<T>& to, const Segmented<T>& from) {
  require(&to.group() == &from.group() && to.size() == from.size(), "a copy needs one group and one size");
  std::vector<Transfer> transfers;
  for (const int receiver : to.group().ranks()) {
    for (const int sender : from.group().ranks()) {
      const Range part = from.segment(sender).owned.within(to.segment(receiver).held);
      const bool is_needless = sender == receiver ? &to == &from : from.split().is_cloned();
      if (part.empty() || is_needless) continue;
      transfers.push_back({receiver, to.at(receiver, part.begin), sender, from.at(sender, part.begin),
                           part.size() * sizeof(T)});
    }
  }
  transfer(to.group(), transfers);
}

/// Brings the overlaps up to date, also those that reach beyond the next device.
template <class T>
void exchange_halos(const Segmented<T>& array) {
  copy(array, array);
}

/// Gives each device what it holds of the whole array `from`.
template <class T>
void scatter(const Segmented<T>& to, Place<const std::type_identity_t<T>> from) {
  std::vector<Transfer> transfers;
  for (const int rank : to.group().ranks()) {
    const Range held = to.segment(rank).held;
    T* first = to.at(rank, held.begin);
    if (first != from.data + held.begin)
      transfers.push_back({rank, first, from.rank, from.data + held.begin, held.size() * sizeof(T)});
  }
  transfer(to.group(), transfers);
}

/// `from` may be one of the clones.
template <class T>
void broadcast(const Segmented<T>& clones, Place<const std::type_identity_t<T>> from) {
  require(clones.split().is_cloned(), "a broadcast needs a cloned array");
  scatter(clones, from);
}

/// Gathers the segments in one place. Among clones, it takes the nearest.
template <class T>
void gather(Place<std::type_identity_t<T>> to, const Segmented<T>& from) {
  std::vector<Transfer> transfers;
  for (const int rank : from.group().ranks()) {
    if (from.split().is_cloned() && rank != std::max(to.rank, 0)) continue;
    const Range owned = from.segment(rank).owned;
    transfers.push_back({to.rank, to.data + owned.begin, rank, from[rank], owned.size() * sizeof(T)});
  }
  transfer(from.group(), transfers);
}

/// Waits for the devices, and returns the whole array.
template <class T>
std::vector<T> download(const Segmented<T>& array) {
  array.group().synchronize();
  std::vector<T> values(array.size());
  gather({kHost, values.data()}, array);
  array.group().synchronize();
  return values;
}

/// Combines clones element by element, into that of `root` or else into all. The real and imaginary parts of
/// complex numbers count as elements.
template <class T>
requires std::is_same_v<T, float> || std::is_same_v<T, Complex>
void reduce(const Segmented<T>& clones, std::optional<int> root, Operation operation = Operation::kSum) {
  require(clones.split().is_cloned(), "a reduction needs a cloned array");
  std::vector<float*> arrays;
  for (const int rank : clones.group().ranks()) arrays.push_back(reinterpret_cast<float*>(clones[rank]));
  combine(clones.group(), arrays, (std::is_same_v<T, Complex> ? 2 : 1) * clones.size(), operation, root);
}

template <class T>
void all_reduce(const Segmented<T>& clones, Operation operation = Operation::kSum) {
  reduce(clones, std::nullopt, operation);
}

}  // namespace tactus
