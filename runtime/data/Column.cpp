#include "runtime/data/Column.h"

#include "runtime/data/image/Transform.h"
#include "runtime/formats/Error.h"

#include <algorithm>
#include <cmath>

namespace xtc {
namespace {

using proto::Tensor;

constexpr int byteValues = 256;

Shape recordShape(const Shape &shape) {
  return {shape.begin() + 1, shape.end()};
}

Shape withoutOnes(Shape shape) {
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  return shape;
}

/// Calls `visit(index, value)` for `count` elements, a cached block at a time.
template <typename Visit>
void forEachValue(DType dtype, const char *from, int64_t count, Visit visit) {
  constexpr int64_t blockSize = 512;
  double block[blockSize];
  for (int64_t start = 0; start < count; start += blockSize) {
    int64_t size = std::min(blockSize, count - start);
    convertElements(dtype, from + start * elementSize(dtype), DType::F64, block,
                    size);
    for (int64_t i = 0; i < size; ++i)
      visit(start + i, block[i]);
  }
}

/// The values that a tensor can take.
struct Domain {
  double least, most;
  bool whole;
  std::optional<double> ignored;

  bool holds(double value) const {
    return (value >= least && value <= most &&
            (!whole || value == static_cast<int64_t>(value))) ||
           value == ignored;
  }
};

std::optional<Domain> domainOf(const Tensor &tensor,
                               const proto::Solver &solver) {
  if (tensor.has_index_limit()) {
    Domain indices{0, tensor.index_limit() - 1.0, true};
    if (tensor.has_ignore_index())
      indices.ignored = tensor.ignore_index();
    return indices;
  }
  if (tensor.type() == Tensor::I32)
    return Domain{INT32_MIN, INT32_MAX, true};
  if (tensor.type() == Tensor::BOOL)
    return Domain{0, 1, true};
  if (tensor.role() == Tensor::LABEL &&
      solver.loss().has_binary_cross_entropy())
    return Domain{0, 1, false};
  return std::nullopt;
}

std::string
formatValues(const google::protobuf::RepeatedField<double> &values) {
  return fmt::format(values.size() == 1 ? "{}" : "[{}]",
                     fmt::join(values, ", "));
}

} // namespace

Column::Column(Array array, const Tensor &tensor,
               const proto::Manifest &manifest, std::optional<Split> split)
    : source(std::move(array)), target(&tensor), targetType(dtypeOf(tensor)),
      recordElements(elementCount(recordShape(shapeOf(tensor)))) {
  auto given = preprocessingOf(manifest);
  auto found = given.find(tensor.name());
  bool isGiven = tensor.role() == Tensor::INPUT && found != given.end();
  proto::Preprocess preprocess = isGiven ? *found->second : proto::Preprocess{};
  if (split &&
      (source.files || preprocess.has_train() || preprocess.has_eval()))
    setTransforms(preprocess, *split);
  else
    checkShape();
  checkValues(manifest.solver());
  if (isFloat(targetType) && (isGiven || source.isImage))
    setPreprocessing(preprocess);
}

void Column::setTransforms(const proto::Preprocess &preprocess, Split split) {
  Shape wanted = shapeOf(*target);
  if (source.files && (wanted.size() != 4 || !isFloat(targetType) ||
                       (wanted[1] != 1 && wanted[1] != 3)))
    throw Error("{}: images feed floats of [N, 3, height, width] or "
                "[N, 1, height, width], but the model's '{}' is {} {}",
                source.origin, target->name(), dtypeName(targetType),
                formatShape(wanted));
  framer.emplace(preprocess, split == Split::Training,
                 ImageSize{wanted[2], wanted[3]});
  if (source.files)
    return;

  Shape given = source.shape;
  if (given.size() == 3 && wanted[1] == 1)
    given.insert(given.begin() + 1, 1);
  if (given.size() != 4 || given[1] != wanted[1] || given[2] * given[3] == 0)
    throw Error("{} has the shape {}, but the model's '{}' needs "
                "[N, {}, height, width]",
                source.origin, formatShape(source.shape), target->name(),
                wanted[1]);
  imageSize = {given[2], given[3]};
  try {
    framer->frame(imageSize, {});
  } catch (const Error &error) {
    throw Error("{}: each image {}", source.origin, error.what());
  }
}

void Column::checkShape() const {
  Shape wanted = recordShape(shapeOf(*target));
  if (!source.shape.empty()) {
    Shape given = recordShape(source.shape);
    bool isInput = target->role() == Tensor::INPUT;
    bool isColumn = given.size() + wanted.size() == 1;
    if (given == wanted ||
        ((isInput || isColumn) && withoutOnes(given) == withoutOnes(wanted)) ||
        (source.isImage && wanted == Shape{elementCount(given)}))
      return;
  }
  bool mayResize = source.isImage && wanted.size() == 3;
  throw Error(
      "{} has the shape {}, but the model's '{}' needs [N{}{}]{}",
      source.origin, formatShape(source.shape), target->name(),
      wanted.empty() ? "" : ", ", fmt::join(wanted, ", "),
      mayResize ? "; the solver's `preprocess { eval {} }` would resize images"
                : "");
}

void Column::checkValues(const proto::Solver &solver) const {
  std::optional<Domain> domain = domainOf(*target, solver);
  if (!domain || source.files)
    return;
  auto check = [&](int64_t index, double value) {
    if (domain->holds(value))
      return;
    int64_t record = index / recordElements;
    throw Error("{} has the value {} in {}, but '{}' takes {} from {} "
                "to {}{}",
                source.origin, value,
                source.lineNumbers
                    ? fmt::format("line {}", (*source.lineNumbers)[record])
                    : fmt::format("record {}", record),
                target->name(), domain->whole ? "whole numbers" : "values",
                domain->least, domain->most,
                domain->ignored ? fmt::format(", or {}", *domain->ignored)
                                : "");
  };
  forEachValue(source.dtype, source.bytes.start(), elementCount(source.shape),
               check);
}

bool Column::isAllIgnored() const {
  for (size_t at = 0; at < source.bytes.view.size();
       at += elementSize(source.dtype)) {
    double value;
    convertElements(source.dtype, source.bytes.start() + at, DType::F64, &value,
                    1);
    if (value != target->ignore_index())
      return false;
  }
  return true;
}

void Column::setPreprocessing(const proto::Preprocess &preprocess) {
  formula = target->name();
  reversesChannels = preprocess.channel_order() == proto::Preprocess::BGR;
  if (reversesChannels)
    formula = fmt::format("BGR({})", formula);
  if (preprocess.has_scale()) {
    scale = preprocess.scale();
    formula += fmt::format(" * {}", scale);
  } else if (source.isImage) {
    scale = 1.0 / UINT8_MAX;
    formula += " / 255";
  }
  if (preprocess.mean_size() > 0)
    formula =
        fmt::format("({} - {})", formula, formatValues(preprocess.mean()));
  if (preprocess.std_size() > 0)
    formula += " / " + formatValues(preprocess.std());

  int channels = std::max({reversesChannels ? 3 : 1, preprocess.mean_size(),
                           preprocess.std_size()});
  mean.assign(preprocess.mean().begin(), preprocess.mean().end());
  mean.resize(channels, mean.empty() ? 0 : mean[0]);
  deviation.assign(preprocess.std().begin(), preprocess.std().end());
  deviation.resize(channels, deviation.empty() ? 1 : deviation[0]);
  if (source.dtype != DType::U8)
    return;
  std::vector<double> table;
  for (int channel = 0; channel < channels; ++channel)
    for (int byte = 0; byte < byteValues; ++byte)
      table.push_back(preprocessed(byte, channel));
  byteTable =
      HostTensor::fromDoubles(targetType, {channels, byteValues}, table);
}

double Column::preprocessed(double value, size_t channel) const {
  return (value * scale - mean[channel]) / deviation[channel];
}

template <typename Float>
void Column::preprocessRecord(DType dtype, const char *record,
                              Float *to) const {
  size_t channels = mean.size();
  int64_t size = recordElements / channels;
  for (size_t channel = 0; channel < channels; ++channel, to += size) {
    size_t stored = reversesChannels ? channels - 1 - channel : channel;
    const char *from = record + stored * size * elementSize(dtype);
    if (dtype == DType::U8) {
      const auto *table =
          reinterpret_cast<const Float *>(byteTable.bytes.data());
      for (int64_t i = 0; i < size; ++i)
        to[i] = table[channel * byteValues + static_cast<uint8_t>(from[i])];
    } else {
      forEachValue(dtype, from, size, [&](int64_t i, double value) {
        to[i] = preprocessed(value, channel);
      });
    }
  }
}

void Column::convert(DType dtype, const char *from, char *batch,
                     int64_t slot) const {
  char *to = batch + slot * recordElements * elementSize(targetType);
  if (formula.empty())
    convertElements(dtype, from, targetType, to, recordElements);
  else if (targetType == DType::F64)
    preprocessRecord(dtype, from, reinterpret_cast<double *>(to));
  else
    preprocessRecord(dtype, from, reinterpret_cast<float *>(to));
}

const char *Column::recordAt(int64_t record) const {
  return source.bytes.start() + record * (source.bytes.view.size() / records());
}

void Column::copyRecord(int64_t record, char *batch, int64_t slot,
                        Draw draw) const {
  Elements elements{source.dtype, recordAt(record)};
  if (framer)
    elements = transformRecord(elements, target->shape(1), imageSize,
                               framer->frame(imageSize, draw));
  convert(elements.dtype, elements.start, batch, slot);
}

void Column::decodeFile(std::string_view file, Draw draw,
                        std::string &pixels) const {
  pixels.resize(recordElements);
  transformFile(file, *framer, draw, target->shape(1), pixels.data());
}

std::optional<double> Column::findNonFinite(int64_t record) const {
  if (source.files)
    return std::nullopt;
  if (framer) {
    // A crop would hide values that another crop has met.
    std::optional<double> found;
    forEachValue(source.dtype, recordAt(record),
                 target->shape(1) * imageSize.height * imageSize.width,
                 [&](int64_t, double value) {
                   if (!found && !std::isfinite(value))
                     found = value;
                 });
    if (found)
      return found;
  }
  HostTensor row = HostTensor::zeros(targetType, {recordElements});
  copyRecord(record, row.bytes.data(), 0);
  for (double value : row.toDoubles())
    if (!std::isfinite(value))
      return value;
  return std::nullopt;
}

} // namespace xtc
