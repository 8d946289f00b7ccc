// The drawings of `cubind report`, as HTML that its style sheet colours.
#ifndef CUBIND_ADMIN_CHART_H_
#define CUBIND_ADMIN_CHART_H_

#include <string>
#include <string_view>

#include "admin/timeline.h"

namespace cubind::admin {

// For an element's text, or an attribute in double quotes.
std::string HtmlEscaped(std::string_view text);

// The compiles in their rows, the hits below them, an axis and a legend.
std::string DrawTimeline(const Timeline& timeline);

// One compile's stages, on a scale where `longest` fills the width.
std::string DrawBar(const Timeline::Compile& compile, uint64_t longest);

}  // namespace cubind::admin

#endif  // CUBIND_ADMIN_CHART_H_
