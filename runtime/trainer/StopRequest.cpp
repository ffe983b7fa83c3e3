#include "runtime/trainer/StopRequest.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <string>

namespace xtc {
namespace {

constexpr std::pair<int, std::string_view> stopSignals[] = {
    {SIGHUP, "SIGHUP"},
    {SIGINT, "SIGINT"},
    {SIGTERM, "SIGTERM"},
    {SIGUSR1, "SIGUSR1"}};

/// `timeout` and other wrappers deliver one interrupt twice, but sooner than a
/// person can press a key again.
constexpr int64_t echoNanoseconds = 100'000'000;

std::atomic<int> receivedSignal{0};
/// On the monotonic clock. 0 until there is one.
std::atomic<int64_t> firstInterrupt{0};

bool isSecondInterrupt() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  int64_t now = time.tv_sec * 1'000'000'000 + time.tv_nsec, first = 0;
  return !firstInterrupt.compare_exchange_strong(first, now) &&
         now - first > echoNanoseconds;
}

void noteSignal(int number) {
  receivedSignal = number;
  if (number == SIGINT && isSecondInterrupt()) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
}

/// As nohup arranges.
bool ignoresHangUps() {
  struct sigaction action{};
  return sigaction(SIGHUP, nullptr, &action) == 0 &&
         action.sa_handler == SIG_IGN;
}

/// Takes a plain decimal number off the front of `text`.
std::optional<double> takeNumber(std::string_view &text) {
  std::string digits(text.substr(0, text.find_first_not_of("0123456789.")));
  text.remove_prefix(digits.size());
  char *end = nullptr;
  double value = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end)
    return std::nullopt;
  return value;
}

} // namespace

StopRequest::StopRequest(std::optional<double> timeLimit)
    : timeLimit(timeLimit) {
  receivedSignal = 0;
  firstInterrupt = 0;
  for (auto [number, name] : stopSignals)
    if (number != SIGHUP || !ignoresHangUps())
      std::signal(number, noteSignal);
}

std::string_view StopRequest::reason() const {
  for (auto [number, name] : stopSignals)
    if (receivedSignal == number)
      return name;
  return timeLimit && clock.seconds() >= *timeLimit ? "the time limit" : "";
}

std::optional<double> parseDuration(std::string_view text) {
  constexpr std::string_view units = "smhd";
  constexpr double unitSeconds[] = {1, 60, 3600, 86400};
  auto colons = std::count(text.begin(), text.end(), ':');
  if (colons > 2 || (colons > 0 && text.back() == ':'))
    return std::nullopt;

  double total = 0;
  for (bool first = true; !text.empty(); first = false) {
    std::optional<double> number = takeNumber(text);
    size_t unit = std::string_view::npos;
    if (text.empty())
      unit = first || colons > 0 ? 0 : unit;
    else if (colons == 0)
      unit = units.find(text[0]);
    else if (text[0] == ':')
      unit = std::count(text.begin(), text.end(), ':');
    if (!number || unit == std::string_view::npos)
      return std::nullopt;
    total += *number * unitSeconds[unit];
    text.remove_prefix(text.empty() ? 0 : 1);
  }
  return total > 0 ? std::optional(total) : std::nullopt;
}

} // namespace xtc
