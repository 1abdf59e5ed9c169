#include "runtime/verify/pages.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "runtime/base/text.h"
#include "runtime/compare/decisions.h"

namespace seam {

namespace {

constexpr char kStyle[] =
    R"(body{font:15px/1.45 system-ui,sans-serif;max-width:62rem;margin:2rem auto;padding:0 1rem;color:#1c2128}
h1{font-size:1.4rem}h3{font-size:1rem;margin:1rem 0 .3rem}.failed{color:#b3261e}.passed{color:#1a7f37}
.note,figcaption{color:#57606a;font-size:13px}summary{font-weight:600;margin:1rem 0 .4rem;cursor:pointer}
table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}
td,th{text-align:left;padding:2px 8px;border-bottom:1px solid #d8dee4;overflow-wrap:anywhere}
figure{display:inline-block;margin:0 1.5rem .5rem 0}svg{max-width:100%}svg text{font-size:11px;fill:#57606a})";

std::string EscapeXml(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

const char* VerdictClass(bool passed) { return passed ? "passed" : "failed"; }

// Relative L2 on a log scale, in execution order.
std::string ErrorAlongGraph(const report::Case& result) {
  constexpr int kLeft = 44, kWidth = 900, kDecade = 18, kDecades = 8;
  const auto y_of = [](double error) {
    return 10 + kDecade *
                    std::clamp(1 - std::log10(std::isnan(error) ? 10 : error), 0.0, 1.0 * kDecades);
  };
  std::string svg =
      absl::StrFormat(R"(<figure><svg width="%1$d" height="%2$d" viewBox="0 0 %1$d %2$d">)",
                      kLeft + kWidth, 20 + kDecade * kDecades);
  for (int exponent = 0; exponent > -kDecades; exponent -= 2) {
    absl::StrAppendFormat(
        &svg,
        R"(<path d="M%1$d %2$.0fh%3$d" stroke="#e4e8ec"/><text y="%2$.0f" dy="4">1e%4$d</text>)",
        kLeft, y_of(std::pow(10, exponent)), kWidth, exponent);
  }
  std::string line;
  std::string marks;
  for (int i = 0; i < result.tensors_size(); ++i) {
    const report::Tensor& tensor = result.tensors(i);
    const double x = kLeft + kWidth * (i + 0.5) / result.tensors_size();
    const double y = y_of(tensor.measured() ? tensor.relative_l2() : INFINITY);
    absl::StrAppendFormat(&line, "%.1f,%.1f ", x, y);
    absl::StrAppendFormat(
        &marks, R"(<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"><title>%s</title></circle>)", x, y,
        tensor.passed() ? "#0969da" : "#b3261e", EscapeXml(tensor.name()));
    if (tensor.has_own())
      absl::StrAppendFormat(
          &marks, R"(<circle cx="%.1f" cy="%.1f" r="6" fill="none" stroke="%s"/>)", x,
          y_of(tensor.own().relative_l2()), tensor.own().passed() ? "#57606a" : "#b3261e");
  }
  return absl::StrCat(svg, R"(<polyline fill="none" stroke="#9bb8da" points=")", line, "\"/>",
                      marks,
                      "</svg><figcaption>Relative L2 error along the graph. Dots: accumulated. "
                      "Rings: the step's own.</figcaption></figure>");
}

std::string Pictures(const report::Tensor& tensor) {
  constexpr int kWidth = 288, kHeight = 128;
  const report::Tensor::Picture& picture = tensor.picture();
  const std::string open = absl::StrFormat(
      R"(<figure><svg width="%d" height="%d" shape-rendering="crispEdges">)", kWidth, kHeight);
  std::string html = absl::StrCat("<h3>", EscapeXml(tensor.name()), "</h3>", open);
  const double tallest = std::log1p(std::ranges::max(picture.histogram()));
  const double bar = 1.0 * kWidth / picture.histogram_size();
  for (int i = 0; i < picture.histogram_size(); ++i) {
    const double height = kHeight * std::log1p(picture.histogram(i)) / tallest;
    absl::StrAppendFormat(&html,
                          R"(<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="#0969da"/>)",
                          i * bar, kHeight - height, bar - 1, height);
  }
  absl::StrAppendFormat(
      &html, "</svg><figcaption>Errors from 0 to %.3g; log counts</figcaption></figure>%s",
      picture.limit(), open);
  const int rows = picture.map_size() / picture.columns();
  for (int i = 0; i < picture.map_size(); ++i) {
    const int row = i / picture.columns();
    absl::StrAppendFormat(
        &html,
        R"svg(<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="hsl(4 70%% %.0f%%)"/>)svg",
        1.0 * kWidth * (i % picture.columns()) / picture.columns(), 1.0 * kHeight * row / rows,
        1.0 * kWidth / picture.columns(), 1.0 * kHeight / rows,
        97 - 57 * picture.map(i) / picture.limit());
  }
  return html + "</svg><figcaption>Where they are; the last axis runs across</figcaption></figure>";
}

std::string SummarySection(const report::Verification& board) {
  std::string html = "<table>";
  const char* cell = "<th>";
  for (const std::vector<std::string>& row : SummaryRows(board)) {
    html += "<tr>";
    for (const std::string& text : row) absl::StrAppend(&html, cell, EscapeXml(text));
    cell = "<td>";
  }
  html += "</table>";
  for (const std::string& line : DecisionLines(board))
    absl::StrAppend(&html, "<p>", EscapeXml(line), "</p>");
  for (const std::string& line : DriftLines(board))
    absl::StrAppend(&html, "<p>", EscapeXml(line), "</p>");
  if (!board.limits().empty())
    absl::StrAppend(&html, "<p class=note>The limits are ", EscapeXml(board.limits()), "</p>");
  return html;
}

std::string CaseSection(const report::Case& result) {
  std::string html = absl::StrFormat(R"(<details%s><summary class="%s">Case %s</summary>)",
                                     result.passed() ? "" : " open", VerdictClass(result.passed()),
                                     EscapeXml(result.name()));
  for (const std::string& finding : Findings(result))
    absl::StrAppend(&html, "<div>", EscapeXml(finding), "</div>");
  absl::StrAppend(&html, R"(<p class="note">Against )", EscapeXml(result.references()),
                  ". Hidden tensors: ", result.hidden_size(), ".</p>", ErrorAlongGraph(result));
  for (const report::Tensor& tensor : result.tensors()) {
    if (tensor.picture().columns() > 0 && !tensor.picture().histogram().empty())
      html += Pictures(tensor);
  }
  html +=
      "<table><tr><th>Tensor<th>Step<th>Shape<th>Max<th>Mean<th>Rel. L2<th>Own<th>Cosine<th>SNR, "
      "dB<th>Verdict";
  for (const report::Tensor& tensor : result.tensors()) {
    const auto cell = [](const report::Tensor& of, double number) {
      return of.measured() ? absl::StrFormat("<td>%.4g", number) : "<td>";
    };
    absl::StrAppend(&html, "<tr><td>", EscapeXml(tensor.name()), "<td>", EscapeXml(tensor.step()),
                    "<td>", EscapeXml(tensor.shape()), cell(tensor, tensor.max_abs()),
                    cell(tensor, tensor.mean_abs()), cell(tensor, tensor.relative_l2()),
                    cell(tensor.own(), tensor.own().relative_l2()), cell(tensor, tensor.cosine()),
                    cell(tensor, tensor.snr_db()), "<td class=", VerdictClass(tensor.passed()), ">",
                    VerdictClass(tensor.passed()));
  }
  return html + "</table></details>\n";
}

}  // namespace

std::string Headline(const report::Verification& verification) {
  return absl::StrFormat(
      "%s: %d of %d cases of '%s' pass on %s%s", verification.passed() ? "PASSED" : "FAILED",
      std::ranges::count_if(verification.cases(), &report::Case::passed), verification.cases_size(),
      verification.model(),
      absl::StrCat(verification.device(),
                   verification.server().empty() || verification.device().empty() ? "" : " at ",
                   verification.server()),
      verification.not_checked().empty()
          ? ""
          : ". Not checked: " + absl::StrJoin(verification.not_checked(), "; "));
}

std::vector<std::vector<std::string>> SummaryRows(const report::Verification& verification) {
  std::vector<std::vector<std::string>> rows = {
      {"tensor", "step", "max abs", "mean L2", "worst L2", "own", "cosine", "verdict"}};
  const auto number = [](double value) { return absl::StrFormat("%.2e", value); };
  for (const report::Summary& tensor : verification.summaries()) {
    rows.push_back(
        {tensor.name(), tensor.step(), number(tensor.max_abs()), number(tensor.mean_relative_l2()),
         number(tensor.worst_relative_l2()),
         tensor.has_worst_own_relative_l2() ? number(tensor.worst_own_relative_l2()) : "-",
         absl::StrFormat("%.6f", tensor.worst_cosine()),
         tensor.failed() == 0
             ? "ok"
             : absl::StrFormat("FAILED %.0f of %.0f", tensor.failed(), tensor.compared())});
  }
  return rows;
}

std::vector<std::string> DecisionLines(const report::Verification& verification) {
  std::vector<std::string> lines;
  for (const report::Summary& tensor : verification.summaries()) {
    if (tensor.decisions().count() > 0)
      lines.push_back(absl::StrCat("'", tensor.name(), "': ", Describe(tensor.decisions())));
  }
  return lines;
}

std::vector<std::string> DriftLines(const report::Verification& verification) {
  constexpr int kMostStretches = 8;
  constexpr size_t kMostTensors = 8;
  std::vector<std::string> lines;
  // The outputs come last.
  for (const report::Summary& tensor : std::views::reverse(verification.summaries())) {
    const auto& errors = tensor.relative_l2_by_step();
    if (errors.size() < 2 || lines.size() == kMostTensors) continue;
    const int length = (errors.size() + kMostStretches - 1) / kMostStretches;
    std::vector<std::string> stretches;
    for (int first = 0; first < errors.size(); first += length) {
      const int end = std::min(first + length, errors.size());
      const std::string last = end - first > 1 ? absl::StrCat("-", end - 1) : "";
      stretches.push_back(
          absl::StrFormat("%d%s: %.2g", first, last,
                          *std::max_element(errors.begin() + first, errors.begin() + end)));
    }
    lines.insert(
        lines.begin(),
        absl::StrCat("'", tensor.name(), "', worst L2 by step: ", absl::StrJoin(stretches, ", ")));
  }
  return lines;
}

std::vector<std::string> Findings(const report::Case& result) {
  constexpr size_t kMaxFindings = 6;
  std::vector<std::string> lines;
  if (!result.failure().empty()) lines.push_back(result.failure());
  if (!result.blamed_step().empty())
    lines.push_back(absl::StrCat("step '", result.blamed_step(),
                                 "' is the first that is wrong by itself, in '",
                                 result.blamed_tensor(), "'"));
  if (!result.cause().empty()) lines.push_back("cause: " + result.cause());
  for (const report::Tensor& tensor : result.tensors()) {
    if (!tensor.passed() && lines.size() < kMaxFindings)
      lines.push_back(absl::StrCat("'", tensor.name(), "': ", tensor.failure()));
  }
  if (result.fallback_steps() > 0)
    lines.push_back(absl::StrCat(result.device_steps() == 0 ? "every" : "some",
                                 " device step fitted no converted shape and ran on the CPU"));
  return lines;
}

std::string JunitOf(std::span<const report::Verification> boards) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";
  for (const report::Verification& board : boards) {
    std::vector<report::Case> cases(board.cases().begin(), board.cases().end());
    if (!board.failure().empty()) {
      cases.emplace_back().set_name("all cases");
      cases.back().set_failure(board.failure());
    }
    absl::StrAppendFormat(&xml,
                          "<testsuite name=\"%s\" hostname=\"%s\" tests=\"%d\" failures=\"%d\" "
                          "skipped=\"%d\">\n<properties>\n",
                          EscapeXml(board.model()), EscapeXml(board.server()),
                          cases.size() + board.not_checked_size(),
                          std::ranges::count(cases, false, &report::Case::passed),
                          board.not_checked_size());
    for (const auto& [name, value] : {std::pair("device", board.device()),
                                      {"runtime", board.runtime()},
                                      {"bundle_sha256", board.bundle_sha256()}})
      absl::StrAppendFormat(&xml, "<property name=\"%s\" value=\"%s\"/>\n", name, EscapeXml(value));
    xml += "</properties>\n";
    for (const report::Case& result : cases) {
      absl::StrAppendFormat(&xml, R"(<testcase classname="%s" name="%s" time="%.6f">)",
                            EscapeXml(board.model()), EscapeXml(result.name()),
                            result.milliseconds() / 1000);
      if (!result.passed())
        absl::StrAppendFormat(&xml, "<failure message=\"%s\"/>",
                              EscapeXml(absl::StrJoin(Findings(result), "; ")));
      xml += "</testcase>\n";
    }
    for (const std::string& check : board.not_checked()) {
      absl::StrAppendFormat(
          &xml, "<testcase classname=\"%s\" name=\"not checked: %s\"><skipped/></testcase>\n",
          EscapeXml(board.model()), EscapeXml(check));
    }
    xml += "</testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

std::string HtmlOf(std::span<const report::Verification> boards) {
  std::string html = absl::StrCat(
      "<!doctype html><html lang=en><meta charset=utf-8><title>Seam verification</title><style>",
      kStyle, "</style>\n");
  for (const report::Verification& board : boards) {
    absl::StrAppendFormat(
        &html, "<h1 class=%s>%s</h1><p class=note>%s<br>Bundle %s</p><p>%s</p><p>%s</p>\n",
        VerdictClass(board.passed()), EscapeXml(Headline(board)), EscapeXml(board.runtime()),
        EscapeXml(board.bundle_sha256()), EscapeXml(board.failure()),
        EscapeXml(board.device_check()));
    html += SummarySection(board);
    for (const report::Case& result : board.cases()) html += CaseSection(result);
  }
  return html;
}

}  // namespace seam
