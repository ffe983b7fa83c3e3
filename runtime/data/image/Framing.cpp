// Sizes and offsets round as torchvision's do.

#include "runtime/data/image/Framing.h"

#include "runtime/formats/Error.h"

#include <Random123/philox.h>

#include <algorithm>
#include <cmath>

namespace xtc {
namespace {

using proto::Transforms;

constexpr int cropAttempts = 10;

class RandomNumbers {
public:
  explicit RandomNumbers(Draw draw) : draw(draw) {}

  /// From 0 up to 1.
  double next() {
    r123::Philox4x64::ctr_type bits = r123::Philox4x64()(
        {{static_cast<uint64_t>(draw.position), drawn++}}, {{draw.seed}});
    return (bits[0] >> 11) * 0x1p-53;
  }
  double between(double least, double most) {
    return least + (most - least) * next();
  }
  int64_t upTo(int64_t most) { return next() * (most + 1); }

private:
  Draw draw;
  uint64_t drawn = 0;
};

struct CropRanges {
  explicit CropRanges(const Transforms::RandomResizedCrop &crop) {
    std::copy_n(crop.scale().begin(), std::min(crop.scale_size(), 2), scale);
    std::copy_n(crop.ratio().begin(), std::min(crop.ratio_size(), 2), ratio);
  }

  double scale[2] = {0.08, 1}, ratio[2] = {3.0 / 4, 4.0 / 3};
};

Box drawBox(ImageSize image, const CropRanges &ranges, RandomNumbers &random) {
  auto [narrowest, widest] = ranges.ratio;
  for (int attempt = 0; attempt < cropAttempts; ++attempt) {
    double area = image.height * image.width *
                  random.between(ranges.scale[0], ranges.scale[1]);
    double ratio =
        std::exp(random.between(std::log(narrowest), std::log(widest)));
    double height = std::rint(std::sqrt(area / ratio));
    double width = std::rint(std::sqrt(area * ratio));
    if (height > 0 && height <= image.height && width > 0 &&
        width <= image.width)
      return {random.upTo(image.height - height),
              random.upTo(image.width - width), static_cast<int64_t>(height),
              static_cast<int64_t>(width)};
  }
  int64_t height =
      std::clamp<double>(std::rint(image.width / narrowest), 1, image.height);
  int64_t width =
      std::clamp<double>(std::rint(image.height * widest), 1, image.width);
  return {(image.height - height) / 2, (image.width - width) / 2, height,
          width};
}

AxisFraming centred(int64_t length, int64_t resized, int64_t size) {
  // A crop rounds to the even offset, and padding puts less in front.
  int64_t spare = resized - size;
  int64_t offset = spare > 0 ? std::llrint(spare / 2.0) : spare / 2;
  return {0, length, resized, offset, size};
}

Transforms withoutRandomness(Transforms transforms) {
  if (transforms.has_random_crop())
    transforms.mutable_center_crop();
  transforms.clear_random_resized_crop();
  transforms.clear_random_horizontal_flip();
  return transforms;
}

} // namespace

Framer::Framer(const proto::Preprocess &preprocess, bool training,
               ImageSize target)
    : transforms(training && preprocess.has_train() ? preprocess.train()
                 : preprocess.has_eval()
                     ? preprocess.eval()
                     : withoutRandomness(preprocess.train())),
      interpolation(preprocess.interpolation()), target(target) {}

bool Framer::resizesToCover() const {
  return transforms.resize().empty() &&
         transforms.crop_case() == Transforms::CROP_NOT_SET;
}

ImageSize Framer::resizedSize(ImageSize image) const {
  if (transforms.resize_size() > 1)
    return {transforms.resize(0), transforms.resize(1)};
  if (transforms.resize().empty() && !resizesToCover())
    return image;
  ImageSize least = resizesToCover()
                        ? target
                        : ImageSize{transforms.resize(0), transforms.resize(0)};
  return {std::max(least.height, least.width * image.height / image.width),
          std::max(least.width, least.height * image.width / image.height)};
}

Framing Framer::frame(ImageSize image, Draw draw) const {
  RandomNumbers random(draw);
  ImageSize resized = resizedSize(image);
  Framing framing{centred(image.height, resized.height, target.height),
                  centred(image.width, resized.width, target.width),
                  transforms.random_crop().padding_mode(), interpolation};
  if (transforms.has_random_resized_crop()) {
    Box box =
        drawBox(image, CropRanges(transforms.random_resized_crop()), random);
    framing.rows = {box.top, box.height, target.height, 0, target.height};
    framing.columns = {box.left, box.width, target.width, 0, target.width};
  } else if (transforms.has_random_crop()) {
    int64_t padding = transforms.random_crop().padding();
    for (AxisFraming *axis : {&framing.rows, &framing.columns}) {
      int64_t spare = axis->resized + 2 * padding - axis->size;
      if (spare < 0)
        throw Error("comes to {}x{} pixels, too few for a random_crop to "
                    "{}x{}; give the solver a larger `resize` or `padding`",
                    resized.height + 2 * padding, resized.width + 2 * padding,
                    target.height, target.width);
      axis->offset = random.upTo(spare) - padding;
    }
  }
  framing.columns.reversed =
      transforms.has_random_horizontal_flip() &&
      random.next() < transforms.random_horizontal_flip().p();
  return framing;
}

std::string Framer::describe() const {
  std::string size = fmt::format("{}x{}", target.height, target.width);
  const char *filter =
      interpolation == proto::Preprocess::BICUBIC ? "bicubic" : "bilinear";
  std::vector<std::string> steps;
  if (resizesToCover())
    steps.push_back(fmt::format("{} resize to cover {}", filter, size));
  else if (!transforms.resize().empty())
    steps.push_back(
        fmt::format("{} resize {}to {}", filter,
                    transforms.resize_size() == 1 ? "of the shorter side " : "",
                    fmt::join(transforms.resize(), "x")));

  if (transforms.has_random_resized_crop()) {
    CropRanges ranges(transforms.random_resized_crop());
    steps.push_back(
        fmt::format("{} random resized crop to {} (scale {:.3g}, ratio {:.3g})",
                    filter, size, fmt::join(ranges.scale, " to "),
                    fmt::join(ranges.ratio, " to ")));
  } else if (transforms.has_random_crop()) {
    const Transforms::RandomCrop &crop = transforms.random_crop();
    steps.push_back(fmt::format(
        "random crop to {} (padding {}, {})", size, crop.padding(),
        Transforms::RandomCrop::PaddingMode_Name(crop.padding_mode())));
  } else {
    steps.push_back("centre crop to " + size);
  }
  if (transforms.has_random_horizontal_flip())
    steps.push_back(fmt::format("horizontal flip (p {})",
                                transforms.random_horizontal_flip().p()));
  return fmt::to_string(fmt::join(steps, ", "));
}

std::string Framer::identity() const {
  return fmt::format("{} {}", static_cast<int>(interpolation),
                     transforms.SerializeAsString());
}

} // namespace xtc
