// The drawings of `cubind report`, as HTML that its style sheet colours.
#ifndef CUBIND_CLIENT_CLI_ADMIN_HISTORY_CHART_H_
#define CUBIND_CLIENT_CLI_ADMIN_HISTORY_CHART_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/wall_time.h"
#include "client/cli/admin/history/timeline.h"

namespace cubind::admin {

// Escapes an element's text, or an attribute in double quotes.
std::string HtmlEscaped(std::string_view text);

// Draws the compiles in rows, the hits below them, an axis and a legend.
std::string DrawTimeline(const Timeline& timeline);

// A stage or a kind of work, with its time.
using BarPart = std::pair<std::string, uint64_t>;

// Draws the parts in a row, on a scale where `longest` fills the width.
std::string DrawBar(const std::vector<BarPart>& parts, uint64_t longest);

// Draws one bar across the page, and a legend with the times.
std::string DrawTimeSpent(const TimeByActivity& spent);

}  // namespace cubind::admin

#endif  // CUBIND_CLIENT_CLI_ADMIN_HISTORY_CHART_H_
