// Convolution, pooling and their transposes.

#include "compiler/interpreter/Evaluators.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace xtc;
using namespace xtc::graph;
using namespace xtc::interpreter;

namespace {

/// Tap `tap` of window `window` lies on element `element`.
struct Contact {
  int64_t element;
  int64_t window;
  int64_t tap;
};

int64_t getPlaneSize(Value tensor) {
  return computeProduct(getShape(tensor).drop_front(2));
}

/// The contacts within one plane, by ascending tap. Padding has none.
std::vector<Contact> findContacts(WindowAttr window, Value input) {
  std::vector<Contact> contacts = {{0, 0, 0}};
  for (size_t axis = 0; axis < window.getRank(); ++axis) {
    int64_t extent = getShape(input)[axis + 2];
    int64_t windows = window.countWindows(axis, extent);
    int64_t taps = window.getSize()[axis];
    std::vector<Contact> refined;
    for (const Contact &outer : contacts)
      for (int64_t index = 0; index < windows; ++index)
        for (int64_t tap = 0; tap < taps; ++tap) {
          int64_t place = index * window.getStride()[axis] +
                          tap * window.getDilation()[axis] -
                          window.getLow()[axis];
          if (place >= 0 && place < extent)
            refined.push_back({outer.element * extent + place,
                               outer.window * windows + index,
                               outer.tap * taps + tap});
        }
    contacts = std::move(refined);
  }
  llvm::sort(contacts, [](const Contact &lhs, const Contact &rhs) {
    return lhs.tap < rhs.tap;
  });
  return contacts;
}

/// Calls `body` with the offsets into `input`, `weight` and `output` of each
/// product of a convolution.
template <typename OpTy, typename Body>
void forEachProduct(OpTy op, Value input, Value weight, Value output,
                    Body body) {
  std::vector<Contact> contacts = findContacts(op.getWindow(), input);
  int64_t groups = op.getGroups();
  int64_t ins = getShape(weight)[1], outs = getShape(weight)[0] / groups;
  SmallVector<int64_t> x = getStrides(input), w = getStrides(weight),
                       y = getStrides(output);
  Loop<3> planes[] = {{getShape(input)[0], {x[0], 0, y[0]}},
                      {groups, {ins * x[1], outs * w[0], outs * y[1]}},
                      {outs, {0, w[0], y[1]}},
                      {ins, {x[1], w[1], 0}}};
  runLoops<3>(planes, [&](int64_t image, int64_t filter, int64_t result) {
    for (const Contact &contact : contacts)
      body(image + contact.element, filter + contact.tap,
           result + contact.window);
  });
}

/// Calls `body` with each contact, as offsets into whole tensors.
template <typename OpTy, typename Body>
void forEachContact(OpTy op, Value input, Value output, Body body) {
  std::vector<Contact> contacts = findContacts(op.getWindow(), input);
  Loop<2> planes = {getShape(input)[0] * getShape(input)[1],
                    {getPlaneSize(input), getPlaneSize(output)}};
  runLoops<2>(planes, [&](int64_t image, int64_t result) {
    for (const Contact &contact : contacts)
      body(Contact{image + contact.element, result + contact.window,
                   contact.tap});
  });
}

} // namespace

bool interpreter::evaluateWindow(Operation *op, Operands operands,
                                 Results results) {
  if (results.empty() || operands.empty())
    return false;
  ArrayRef<double> first = operands.front(), second = operands.back();
  Elements &out = results[0];

  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ConvOp conv) {
        forEachProduct(conv, conv.getInput(), conv.getWeight(), conv,
                       [&](int64_t x, int64_t w, int64_t y) {
                         out[y] += first[x] * second[w];
                       });
      })
      .Case([&](ConvInputGradOp conv) {
        forEachProduct(conv, conv, conv.getWeight(), conv.getOutput(),
                       [&](int64_t x, int64_t w, int64_t y) {
                         out[x] += first[y] * second[w];
                       });
      })
      .Case([&](ConvWeightGradOp conv) {
        forEachProduct(conv, conv.getInput(), conv, conv.getOutput(),
                       [&](int64_t x, int64_t w, int64_t y) {
                         out[w] += first[x] * second[y];
                       });
      })
      .Case([&](WindowSumOp sum) {
        forEachContact(sum, sum.getInput(), sum, [&](Contact at) {
          out[at.window] += first[at.element];
        });
      })
      .Case([&](WindowSpreadOp spread) {
        forEachContact(spread, spread, spread.getInput(), [&](Contact at) {
          out[at.element] += first[at.window];
        });
      })
      .Case([&](WindowMaxOp max) {
        llvm::fill(out, -HUGE_VAL);
        forEachContact(max, max.getInput(), max.getMaxima(), [&](Contact at) {
          double value = first[at.element];
          if (value > out[at.window] || std::isnan(value)) {
            out[at.window] = value;
            results[1][at.window] = at.tap;
          }
        });
      })
      .Case([&](WindowPickOp pick) {
        forEachContact(pick, pick.getInput(), pick, [&](Contact at) {
          if (second[at.window] == at.tap)
            out[at.window] = first[at.element];
        });
      })
      .Case([&](WindowPlaceOp place) {
        forEachContact(place, place, place.getInput(), [&](Contact at) {
          if (second[at.window] == at.tap)
            out[at.element] += first[at.window];
        });
      })
      .Default([&](Operation *) { known = false; });
  return known;
}
