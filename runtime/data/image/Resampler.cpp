// Resizing filters one axis and then the other, and bytes are rounded after
// each. One vector loop does both: it works across a block of pixels that share
// their weights, so the width is filtered in transposed strips.

#include "runtime/data/image/Resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

// SSE2 has no product of 32-bit lanes.
#ifdef __x86_64__
#define XTC_ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define XTC_ALSO_FOR_AVX2
#endif

namespace xtc {
namespace {

using RandomCrop = proto::Transforms::RandomCrop;

constexpr int fractionBits = 22;
constexpr int64_t blockBytes = 64;
template <typename Pixel>
constexpr int64_t blockPixels = blockBytes / sizeof(Pixel);

struct Filter {
  double radius;
  double (*weigh)(double distance);
};

constexpr Filter triangle{1, [](double x) { return std::max(1 - x, 0.0); }};
/// Keys's cubic with a = -1/2.
constexpr Filter cubic{2, [](double x) {
                         return x < 1   ? (1.5 * x - 2.5) * x * x + 1
                                : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5
                                        : 0;
                       }};

/// The pixel that padding repeats at `index`, if any.
std::optional<int64_t> unpad(int64_t index, int64_t length,
                             RandomCrop::PaddingMode mode) {
  if (index >= 0 && index < length)
    return index;
  if (mode == RandomCrop::CONSTANT)
    return std::nullopt;
  if (mode == RandomCrop::EDGE || length == 1)
    return std::clamp<int64_t>(index, 0, length - 1);
  int64_t period = 2 * (length - 1), phase = std::abs(index) % period;
  return std::min(phase, period - phase);
}

/// Appends the weights that make pixel `index` of the resized axis.
Taps::Run weighRun(const AxisFraming &axis, Filter filter, int64_t index,
                   std::vector<double> &weights) {
  double step = static_cast<double>(axis.length) / axis.resized;
  // Shrinking widens the filter, which is what prevents aliasing.
  double stretch = std::max(step, 1.0), shrink = 1 / stretch;
  double centre = (index + 0.5) * step, reach = filter.radius * stretch;
  int64_t first = std::max<int64_t>(std::floor(centre - reach + 0.5), 0);
  int64_t end =
      std::min<int64_t>(std::floor(centre + reach + 0.5), axis.length);

  Taps::Run run{axis.start + first, end - first, weights.size()};
  double total = 0;
  for (int64_t i = first; i < end; ++i)
    total += weights.emplace_back(
        filter.weigh(std::abs((i - centre + 0.5) * shrink)));
  for (size_t i = run.weights; i < weights.size(); ++i)
    weights[i] /= total;
  return run;
}

void findTaps(const Framing &framing, const AxisFraming &axis, Taps &taps) {
  Filter filter =
      framing.interpolation == proto::Preprocess::BICUBIC ? cubic : triangle;
  taps.resizes = axis.length != axis.resized;
  taps.runs.clear();
  // Every pixel that is only copied shares the first weight.
  taps.weights.assign(1, 1.0);
  taps.begin = axis.start + axis.length - 1;
  taps.end = 0;
  for (int64_t i = 0; i < axis.size; ++i) {
    std::optional<int64_t> index =
        unpad(axis.offset + (axis.reversed ? axis.size - 1 - i : i),
              axis.resized, framing.padding);
    if (!index) {
      taps.runs.push_back({});
      continue;
    }
    const Taps::Run &run = taps.runs.emplace_back(
        taps.resizes ? weighRun(axis, filter, *index, taps.weights)
                     : Taps::Run{axis.start + *index, 1, 0});
    taps.begin = std::min(taps.begin, run.first);
    taps.end = std::max(taps.end, run.first + run.count);
  }
  taps.end = std::max(taps.end, taps.begin + 1);
  taps.fixedWeights.resize(taps.weights.size());
  std::transform(taps.weights.begin(), taps.weights.end(),
                 taps.fixedWeights.begin(), [](double weight) -> int32_t {
                   return weight * (1 << fractionBits) +
                          std::copysign(0.5, weight);
                 });
}

XTC_ALSO_FOR_AVX2 void mixBytes(const uint8_t *from, const Taps &taps,
                                uint8_t *__restrict to) {
  for (const Taps::Run &run : taps.runs) {
    int32_t sums[blockBytes];
    std::fill_n(sums, blockBytes, 1 << (fractionBits - 1));
    for (int64_t tap = 0; tap < run.count; ++tap) {
      const uint8_t *block = from + (run.first - taps.begin + tap) * blockBytes;
      int32_t weight = taps.fixedWeights[run.weights + tap];
      for (int64_t i = 0; i < blockBytes; ++i)
        sums[i] += block[i] * weight;
    }
    for (int64_t i = 0; i < blockBytes; ++i)
      *to++ = std::clamp(sums[i] >> fractionBits, 0, UINT8_MAX);
  }
}

/// Makes a block for each run, from one for each pixel from `taps.begin` on.
template <typename Pixel>
void mix(const Pixel *from, const Taps &taps, Pixel *to) {
  mixBytes(reinterpret_cast<const uint8_t *>(from), taps,
           reinterpret_cast<uint8_t *>(to));
}

void mix(const double *from, const Taps &taps, double *to) {
  constexpr int64_t lanes = blockPixels<double>;
  for (const Taps::Run &run : taps.runs) {
    double sums[lanes] = {};
    for (int64_t tap = 0; tap < run.count; ++tap)
      for (int64_t i = 0; i < lanes; ++i)
        sums[i] += from[(run.first - taps.begin + tap) * lanes + i] *
                   taps.weights[run.weights + tap];
    to = std::copy_n(sums, lanes, to);
  }
}

/// Lines of pixels along the axis that is filtered, side by side.
template <typename Pixel>
struct Bundle {
  Pixel *start;
  int64_t along, across;

  Bundle<const Pixel> readOnly() const { return {start, along, across}; }
  Bundle turned() const { return {start, across, along}; }
  Bundle from(int64_t line) const {
    return {start + line * across, along, across};
  }
};

template <typename Pixel>
void copyLines(Bundle<const Pixel> from, Bundle<Pixel> to, int64_t length,
               int64_t count) {
  auto copy = [&](auto lines) {
    for (int64_t i = 0; i < length; ++i)
      for (int64_t line = 0; line < lines; ++line)
        to.start[i * to.along + line * to.across] =
            from.start[i * from.along + line * from.across];
  };
  if (count < blockPixels<Pixel>)
    copy(count);
  else if (from.across != 1 || to.across != 1)
    copy(std::integral_constant<int64_t, blockPixels<Pixel>>());
  else
    for (int64_t i = 0; i < length; ++i)
      std::memcpy(to.start + i * to.along, from.start + i * from.along,
                  blockBytes);
}

/// `from` starts at `taps.begin`. `blocks` has room for a block for each pixel
/// that is read and each that is made.
template <typename Pixel>
void filter(Bundle<const Pixel> from, Bundle<Pixel> to, int64_t count,
            const Taps &taps, Pixel *blocks) {
  constexpr int64_t lanes = blockPixels<Pixel>;
  Bundle<Pixel> strip{blocks, lanes, 1};
  Bundle<Pixel> mixed{blocks + taps.read() * lanes, lanes, 1};
  for (int64_t line = 0; line < count; line += lanes) {
    int64_t lines = std::min(lanes, count - line);
    copyLines(from.from(line), strip, taps.read(), lines);
    mix(strip.readOnly().start, taps, mixed.start);
    copyLines(mixed.readOnly(), to.from(line), taps.made(), lines);
  }
}

template <typename Pixel>
void gather(Plane<Pixel> image, const Taps &rows, const Taps &columns,
            Pixel *__restrict to) {
  for (const Taps::Run &row : rows.runs) {
    if (row.count == 0) {
      to = std::fill_n(to, columns.runs.size(), 0);
      continue;
    }
    const Pixel *from = image.at(row.first, image.left);
    for (const Taps::Run &column : columns.runs)
      *to++ = column.count ? from[column.first - image.left] : 0;
  }
}

} // namespace

Box Resampler::prepare(const Framing &framing) {
  findTaps(framing, framing.rows, rows);
  findTaps(framing, framing.columns, columns);
  // The order changes the rounding, and this is Pillow's.
  int64_t lostRows = framing.rows.length - framing.rows.resized;
  int64_t lostColumns = framing.columns.length - framing.columns.resized;
  heightFirst = lostRows > std::max<int64_t>(2 * lostColumns, 0);
  return {rows.begin, columns.begin, rows.read(), columns.read()};
}

template <typename Pixel>
void Resampler::run(Plane<Pixel> image, Pixel *to) {
  if (!rows.resizes && !columns.resizes)
    return gather(image, rows, columns, to);

  const Taps &first = heightFirst ? rows : columns;
  const Taps &second = heightFirst ? columns : rows;
  int64_t halfwayPixels = first.made() * second.read();
  int64_t blocks =
      std::max(rows.read() + rows.made(), columns.read() + columns.made());
  scratch.resize(std::max(scratch.size(),
                          halfwayPixels * sizeof(Pixel) + blocks * blockBytes));
  auto *room = reinterpret_cast<Pixel *>(scratch.data());

  // All three as the first pass sees them.
  Bundle<const Pixel> source{image.at(rows.begin, columns.begin), 1,
                             image.stride};
  Bundle<Pixel> halfway{room + blocks * blockPixels<Pixel>, 1, first.made()};
  Bundle<Pixel> result{to, 1, columns.made()};
  if (heightFirst) {
    source = source.turned();
    halfway = {halfway.start, second.read(), 1};
    result = result.turned();
  }
  filter(source, halfway, second.read(), first, room);
  filter(halfway.turned().readOnly(), result.turned(), first.made(), second,
         room);
}

template void Resampler::run(Plane<uint8_t>, uint8_t *);
template void Resampler::run(Plane<Rgbx>, Rgbx *);
template void Resampler::run(Plane<double>, double *);

} // namespace xtc
