#include "runtime/devices/Placement.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

namespace xtc::test {
namespace {

using Lines = std::vector<std::string>;

/// As a job on Fugaku sees it: four CMGs, without the system's cores and nodes.
Topology a64fx() {
  return Topology(fmt::format(
      "package:1 group:4 [numa(indexes=4,5,6,7)] l2:1 core:12 pu:1(indexes={})",
      fmt::join(parseIndices("12-59"), ",")));
}

/// Two L3 caches in each socket. CPUs n and n + 16 share a core.
Topology twoSockets() {
  return Topology("package:2 [numa] l3:2 core:4 pu:2(indexes=2*16:1*2)");
}

Allowance rankOf(int index, int count, const std::string &mask) {
  return {parseIndices(mask), std::nullopt, {index, count}};
}

/// Where ranks with these masks run, without the words about the rank.
Lines layout(const Topology &machine, const Lines &masks,
             std::optional<int> quota = std::nullopt, int threads = 0) {
  Lines lines;
  for (const std::string &mask : masks) {
    Allowance allowance = rankOf(lines.size(), masks.size(), mask);
    allowance.quota = quota;
    std::string summary = placeTeam(machine, allowance, threads).summary;
    lines.push_back(summary.substr(0, summary.find(", local rank")));
  }
  return lines;
}

Lines cpusOfThreads(const TeamPlacement &team) {
  Lines lines(team.threads);
  for (int thread = 0; thread < team.threads; ++thread)
    lines[thread] = formatIndices(team.cpusOfThread(thread));
  return lines;
}

TEST(Placement, GivesEachOfFourRanksACmgWhetherOrNotTheyWereBound) {
  Lines cmgs = {"12 threads bound to CPUs 12-23, NUMA node 4",
                "12 threads bound to CPUs 24-35, NUMA node 5",
                "12 threads bound to CPUs 36-47, NUMA node 6",
                "12 threads bound to CPUs 48-59, NUMA node 7"};
  EXPECT_EQ(layout(a64fx(), Lines(4, "12-59")), cmgs);
  EXPECT_EQ(layout(a64fx(), {"12-23", "24-35", "36-47", "48-59"}), cmgs);
  EXPECT_EQ(placeTeam(a64fx(), rankOf(0, 1, "12-59"), 0).summary,
            "48 threads bound to CPUs 12-59, NUMA nodes 4-7");
  EXPECT_EQ(placeTeam(a64fx(), rankOf(3, 8, "12-59"), 0).summary,
            "6 threads bound to CPUs 30-35, NUMA node 5, local rank 3 of 8");
}

TEST(Placement, UsesEachCoreOnceForAnyNumberOfRanks) {
  Topology machine = a64fx();
  for (int count = 1; count <= 48; ++count) {
    std::multiset<unsigned> used;
    for (int index = 0; index < count; ++index) {
      TeamPlacement team = placeTeam(machine, rankOf(index, count, "12-59"), 0);
      for (int thread = 0; thread < team.threads; ++thread)
        used.merge(team.cpusOfThread(thread));
      EXPECT_TRUE(count < 4 || nodesOf(team.cores).size() == 1) << count;
    }
    IndexSet all = machine.cpus();
    EXPECT_EQ(used, std::multiset<unsigned>(all.begin(), all.end())) << count;
  }
}

TEST(Placement, KeepsNeighboursInNumberTogether) {
  Topology machine = twoSockets();
  Allowance secondCache = rankOf(1, 4, "0-31");
  EXPECT_EQ(cpusOfThreads(placeTeam(machine, secondCache, 0)),
            (Lines{"4,20", "5,21", "6,22", "7,23"}));
  EXPECT_EQ(cpusOfThreads(placeTeam(machine, secondCache, 8)),
            (Lines{"4", "20", "5", "21", "6", "22", "7", "23"}));
  Topology alternating("package:2 [numa] core:2 pu:1(indexes=0,2,1,3)");
  EXPECT_EQ(cpusOfThreads(placeTeam(alternating, rankOf(0, 1, "0-3"), 0)),
            (Lines{"0", "2", "1", "3"}));
}

TEST(Placement, DividesASocketAmongTheRanksThatAreBoundToIt) {
  std::string first = "0-7", second = "8-15";
  Lines quarters = {"4 threads bound to CPUs 0-3, NUMA node 0",
                    "4 threads bound to CPUs 4-7, NUMA node 0",
                    "4 threads bound to CPUs 8-11, NUMA node 1",
                    "4 threads bound to CPUs 12-15, NUMA node 1"};
  EXPECT_EQ(layout(twoSockets(), {first, first, second, second}), quarters);
  EXPECT_EQ(layout(twoSockets(), {first, second, first, second}),
            (Lines{quarters[0], quarters[2], quarters[1], quarters[3]}));
  EXPECT_EQ(layout(twoSockets(), {first, second, first})[1],
            "8 threads bound to CPUs 8-15, NUMA node 1");
  // The second of its socket if they were dealt in turn, else the third.
  EXPECT_EQ(placeTeam(twoSockets(), rankOf(2, 8, first), 0).summary,
            "2 threads on CPUs 0-7, NUMA node 0, local rank 2 of 8");
}

TEST(Placement, DividesTheMaskThatTheLauncherItselfHad) {
  Allowance allowance = rankOf(1, 2, "24-35");
  EXPECT_EQ(placeTeam(a64fx(), allowance, 0).threads, 12);
  allowance.rank.launcherCpus = parseIndices("0-1");
  EXPECT_EQ(placeTeam(a64fx(), allowance, 0).threads, 12);
  allowance.rank.launcherCpus = allowance.mask;
  EXPECT_EQ(formatIndices(cpusOf(shareOf(a64fx(), allowance).cores)), "30-35");
}

TEST(Placement, LeavesUnevenPrivateMasksWhole) {
  EXPECT_EQ(
      layout(Topology("core:7 pu:1"), {"0-3", "4-6"}),
      (Lines{"4 threads bound to CPUs 0-3", "3 threads bound to CPUs 4-6"}));
}

TEST(Placement, SpreadsMoreRanksThanCoresEvenly) {
  Lines lines = layout(Topology("core:2 pu:1"), Lines(4, "0-1"));
  std::string first = "1 thread bound to CPU 0",
              second = "1 thread bound to CPU 1";
  EXPECT_EQ(lines, (Lines{first, first, second, second}));
}

TEST(Placement, SharesTheQuotaAndBindsNothingUnderIt) {
  EXPECT_EQ(layout(twoSockets(), Lines(2, "0-15"), 7),
            (Lines{"3 threads on CPUs 0-7, NUMA node 0",
                   "3 threads on CPUs 8-15, NUMA node 1"}));
  EXPECT_EQ(layout(twoSockets(), Lines(4, "0-15"), 2)[3],
            "1 thread on CPUs 12-15, NUMA node 1");
  EXPECT_EQ(layout(twoSockets(), {"0-7"}, 2, 5)[0],
            "5 threads on CPUs 0-7, of which only 2 can run at once, NUMA "
            "node 0");
}

TEST(Placement, BindsASmallTeamOnlyOnCoresThatAreItsOwn) {
  EXPECT_FALSE(placeTeam(a64fx(), rankOf(0, 1, "12-59"), 11).isBound());
  TeamPlacement team = placeTeam(a64fx(), rankOf(1, 4, "12-59"), 11);
  EXPECT_EQ(formatIndices(cpusOf(team.cores)), "24-34");
  EXPECT_EQ(team.spareCpus, 1);
  EXPECT_FALSE(placeTeam(a64fx(), rankOf(1, 4, "12-59"), 0, /*mayBind=*/false)
                   .isBound());
}

TEST(Placement, YieldsToOpenMpUnlessRanksWouldCollide) {
  Allowance allowance = rankOf(1, 4, "24-35");
  allowance.userBinds = true;
  EXPECT_EQ(placeTeam(a64fx(), allowance, 0).binding, Binding::User);
  allowance.mask = parseIndices("12-59");
  EXPECT_EQ(placeTeam(a64fx(), allowance, 0).binding, Binding::Each);
}

TEST(Placement, WarnsOfOneCoreOnlyIfOthersAreIdle) {
  Allowance allowance = rankOf(1, 2, "1,17");
  allowance.rank.remedy = "unbind it";
  EXPECT_EQ(placeTeam(twoSockets(), allowance, 0).warning,
            "warning: this process is bound to one core, though the machine "
            "has 8 for it; unbind it");
  EXPECT_EQ(placeTeam(twoSockets(), allowance, 1).warning, "");
  EXPECT_EQ(placeTeam(twoSockets(), rankOf(1, 16, "1,17"), 0).warning, "");
  allowance.quota = 2;
  EXPECT_EQ(placeTeam(twoSockets(), allowance, 0).warning, "");
}

} // namespace
} // namespace xtc::test
