#include "fastelm/evidence/sample.hpp"

#include <map>

namespace fastelm {
namespace {

// Keys are computed for this many rows at a time, and by one thread for this many.
constexpr Index kRoundRows = 1 << 16, kTaskRows = 256;
// A class's quota is of no use for calibration if it is under this.
constexpr Index kLeastQuota = 4;

// The `capacity` smallest distinct keys offered, each with its total weight and first source.
template <class Source>
struct SmallestKeys {
  Index capacity;
  std::map<Key, std::pair<double, Source>> members = {};
  bool overflowed = false;

  void offer(Key key, double weight, Source source) {
    if (overflowed && key > members.rbegin()->first) return;
    members.try_emplace(key, 0.0, source).first->second.first += weight;
    if (std::ssize(members) > capacity) {
      members.erase(std::prev(members.end()));
      overflowed = true;
    }
  }
};

// The members of a sample: each class's quota, and then the smallest of the other keys. A row that
// is dropped has `capacity` rows ahead of it, and later rows never make those fewer. So choosing
// from two samples gives what choosing from all their rows would.
template <class Source>
class Chooser {
 public:
  Chooser(Index capacity, Index n_classes) : overall_{capacity} {
    if (const Index quota = class_quota(capacity, n_classes)) by_class_.assign(n_classes, {quota});
  }

  void offer(Key key, double weight, Index label, Source source) {
    overall_.offer(key, weight, source);
    if (!by_class_.empty()) by_class_[label].offer(key, weight, source);
  }

  // The keys and weights as a sample. The caller fills its columns, from where `sources` says.
  Sample unfilled_sample(Index length, std::vector<Source>& sources) const {
    decltype(overall_.members) chosen;
    for (const auto& each : by_class_) chosen.insert(each.members.begin(), each.members.end());
    for (const auto& member : overall_.members) {
      if (std::ssize(chosen) < overall_.capacity) chosen.insert(member);
    }
    Sample sample{{}, {}, Matrix(length, std::ssize(chosen)), !overall_.overflowed};
    sources.clear();
    for (const auto& [key, member] : chosen) {
      sample.keys.push_back(key);
      sample.weights.push_back(member.first);
      sources.push_back(member.second);
    }
    return sample;
  }

 private:
  SmallestKeys<Source> overall_;
  std::vector<SmallestKeys<Source>> by_class_;
};

// Offers every row to a sample, as a copy of the row `stands_for[row]` if that array is given.
Sample choose_rows(Team& team, const Examples& examples, Index capacity, const Index* stands_for,
                   std::vector<Index>& chosen) {
  const Indices rows = examples.rows();
  const Index* labels = examples.labels();
  const auto source = [&](Index i) { return stands_for ? stands_for[rows[i]] : rows[i]; };
  Chooser<Index> chooser(capacity, labels ? examples.n_outputs() : 0);
  for (Index first = 0; first < std::ssize(rows); first += kRoundRows) {
    std::vector<Key> keys(std::min(kRoundRows, std::ssize(rows) - first));
    team.for_blocks(std::ssize(keys), kTaskRows, [&](Index start, Index count) {
      for (Index i = start; i < start + count; ++i) keys[i] = examples.key(source(first + i));
    });
    for (Index i = 0; i < std::ssize(keys); ++i) {
      const Index row = source(first + i);
      chooser.offer(keys[i], examples.weight(rows[first + i]), labels ? labels[row] : 0, row);
    }
  }
  return chooser.unfilled_sample(examples.length(), chosen);
}

// Fills each column with the weighted mean of the rows whose representative is `chosen` for it.
void fill_with_means(Team& team, const Examples& examples, Indices chosen, Sample& sample) {
  std::map<Index, std::vector<Index>> groups;
  for (Index row : chosen) groups[row];
  for (Index row : examples.rows()) {
    const auto group = groups.find(examples.representatives()[row]);
    if (group != groups.end()) group->second.push_back(row);
  }
  team.parallel_for(sample.size(), [&](Index i) {
    const Indices rows = groups.at(chosen[i]);
    const View mean = sample.columns.columns(i, 1);
    Matrix block(examples.length(), std::min(kBlockRows, std::ssize(rows)));
    fill(mean, 0);
    double total = 0;
    for (Index first = 0; first < std::ssize(rows); first += kBlockRows) {
      const Index count = std::min(kBlockRows, std::ssize(rows) - first);
      examples.clean(rows.subspan(first, count), block.columns(0, count));
      for (Index k = 0; k < count; ++k) {  // a running mean, which leaves one-hot targets exact
        const double weight = examples.weight(rows[first + k]);
        add_scaled(-1, mean, block.columns(k, 1));
        add_scaled(weight / (total += weight), block.columns(k, 1), mean);
      }
    }
  });
}

}  // namespace

Index class_quota(Index capacity, Index n_classes) {
  const Index quota = n_classes < 2 ? 0 : Index(double(capacity) * rare_share(n_classes));
  return quota < kLeastQuota ? 0 : quota;
}

std::vector<Index> member_classes(const Sample& sample, Index n_outputs) {
  std::vector<Index> classes;
  for (Index i = 0; i < sample.size(); ++i) {
    const double *end = sample.columns.column(i) + sample.columns.rows, *t = end - n_outputs;
    classes.push_back(std::find(t, end, 1.0) - t);
    if (classes.back() == n_outputs || std::count(t, end, 0.0) != n_outputs - 1) return {};
  }
  return classes;
}

Sample draw_sample(Team& team, const Examples& examples, Index capacity,
                   std::vector<Index>* origins) {
  std::vector<Index> chosen;
  Sample sample = choose_rows(team, examples, capacity, nullptr, chosen);
  // A mean of rows has no one dropout mask, so masked rows are sampled singly.
  if (!sample.complete && examples.representatives() && examples.mask_rate() == 0) {
    return draw_groups(team, examples, capacity, origins);
  }
  team.for_blocks(sample.size(), kBlockRows, [&](Index i, Index count) {
    examples.clean(Indices(chosen).subspan(i, count), sample.columns.columns(i, count));
  });
  if (origins) *origins = std::move(chosen);
  return sample;
}

Sample draw_groups(Team& team, const Examples& examples, Index capacity,
                   std::vector<Index>* origins) {
  if (!examples.representatives()) throw std::invalid_argument("the rows have no groups");
  std::vector<Index> chosen;
  Sample sample = choose_rows(team, examples, capacity, examples.representatives(), chosen);
  sample.complete = false;
  fill_with_means(team, examples, chosen, sample);
  if (origins) *origins = std::move(chosen);
  return sample;
}

std::vector<Key> sampled_keys(std::span<const Key> keys, Indices labels, Index n_classes,
                              Index capacity) {
  const auto is_class = [&](Index label) { return label >= 0 && label < n_classes; };
  if (labels.size() != (n_classes > 0 ? keys.size() : 0) ||
      !std::ranges::all_of(labels, is_class)) {
    throw std::invalid_argument("each key needs one of the classes as its label");
  }
  Chooser<Index> chooser(capacity, n_classes);
  for (Index i = 0; i < std::ssize(keys); ++i) {
    chooser.offer(keys[i], 1, labels.empty() ? 0 : labels[i], i);
  }
  std::vector<Index> places;
  return chooser.unfilled_sample(0, places).keys;
}

Sample merge(const Sample& a, const Sample& b, Index n_outputs, Index capacity) {
  const Sample* parts[] = {&a, &b};
  const std::vector<Index> classes[] = {member_classes(a, n_outputs), member_classes(b, n_outputs)};
  const bool labelled = std::ssize(classes[0]) + std::ssize(classes[1]) == a.size() + b.size();
  Chooser<const double*> chooser(capacity, labelled ? n_outputs : 0);
  for (int k : {0, 1}) {
    const Sample& part = *parts[k];
    for (Index i = 0; i < part.size(); ++i) {
      chooser.offer(part.keys[i], part.weights[i], labelled ? classes[k][i] : 0,
                    part.columns.column(i));
    }
  }
  const Index length = std::max(a.columns.rows, b.columns.rows);
  std::vector<const double*> sources;
  Sample both = chooser.unfilled_sample(length, sources);
  for (Index i = 0; i < both.size(); ++i) std::copy_n(sources[i], length, both.columns.column(i));
  both.complete = both.complete && a.complete && b.complete;
  return both;
}

}  // namespace fastelm
