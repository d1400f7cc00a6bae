#include "fastelm/readout/sample.hpp"

#include <map>

namespace fastelm::readout {
namespace {

// The `capacity` smallest distinct keys offered, each with its total weight and first source.
template <class Source>
class SmallestKeys {
 public:
  explicit SmallestKeys(Index capacity) : capacity_(capacity) {}

  void offer(Key key, double weight, Source source) {
    if (overflowed_ && key > members_.rbegin()->first) return;
    members_.try_emplace(key, 0.0, source).first->second.first += weight;
    if (std::ssize(members_) > capacity_) {
      members_.erase(std::prev(members_.end()));
      overflowed_ = true;
    }
  }

  // The keys and weights as a sample. The caller fills its columns, from where `sources` says.
  Sample unfilled_sample(Index length, std::vector<Source>& sources) const {
    Sample sample{{}, {}, Matrix(length, std::ssize(members_)), !overflowed_};
    for (const auto& [key, member] : members_) {
      sample.keys.push_back(key);
      sample.weights.push_back(member.first);
      sources.push_back(member.second);
    }
    return sample;
  }

 private:
  Index capacity_;
  std::map<Key, std::pair<double, Source>> members_;
  bool overflowed_ = false;
};

}  // namespace

Sample draw_sample(Team& team, const Examples& examples, Index capacity,
                   std::vector<Index>* origins) {
  constexpr Index kRound = 1 << 16;
  const Indices rows = examples.rows();
  SmallestKeys<Index> smallest(capacity);
  for (Index first = 0; first < std::ssize(rows); first += kRound) {
    std::vector<Key> keys(std::min(kRound, std::ssize(rows) - first));
    team.for_blocks(std::ssize(keys), 1024, [&](Index start, Index count) {
      for (Index i = start; i < start + count; ++i) keys[i] = examples.key(rows[first + i]);
    });
    for (Index i = 0; i < std::ssize(keys); ++i) {
      smallest.offer(keys[i], examples.weight(rows[first + i]), rows[first + i]);
    }
  }
  std::vector<Index> chosen;
  Sample sample = smallest.unfilled_sample(examples.length(), chosen);
  team.for_blocks(sample.size(), kBlockRows, [&](Index i, Index count) {
    examples.clean(Indices(chosen).subspan(i, count), sample.columns.columns(i, count));
  });
  if (origins) *origins = std::move(chosen);
  return sample;
}

Sample merge(const Sample& a, const Sample& b, Index capacity) {
  SmallestKeys<const double*> smallest(capacity);
  for (const Sample* part : {&a, &b}) {
    for (Index i = 0; i < part->size(); ++i) {
      smallest.offer(part->keys[i], part->weights[i], part->columns.column(i));
    }
  }
  const Index length = std::max(a.columns.rows, b.columns.rows);
  std::vector<const double*> sources;
  Sample both = smallest.unfilled_sample(length, sources);
  for (Index i = 0; i < both.size(); ++i) std::copy_n(sources[i], length, both.columns.column(i));
  both.complete = both.complete && a.complete && b.complete;
  return both;
}

}  // namespace fastelm::readout
