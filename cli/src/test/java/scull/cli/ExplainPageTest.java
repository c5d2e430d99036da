package scull.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static scull.cli.Outcome.scull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.base.Splitter;
import java.io.File;
import java.io.IOException;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.testing.Fixtures;

/** Opens the page in headless Chromium. It has no script, so a page around it does the looking. */
final class ExplainPageTest {
  private static final String HOSTILE =
      "</style></title><img src=x onerror=alert(1)><script>alert(2)</script>&lt;'";

  private static final String PROBE =
      """
      <!DOCTYPE html><meta charset="utf-8"><output></output>
      <script>
      function look(frame) {
        const page = frame.contentDocument;
        const all = selector => [...page.querySelectorAll(selector)];
        const pull = all('.group').find(group => group.textContent.includes('distributed_lookup'));
        const op = pull.querySelector('pre');
        const shownAtFirst = op.checkVisibility();
        pull.parentElement.querySelector('summary').click();
        pull.querySelector('summary').click();
        document.querySelector('output').textContent = 'FOUND:' + encodeURIComponent(JSON.stringify({
          shownAtFirst, shownAfterClicks: op.checkVisibility(), pull: pull.innerText,
          lanes: all('.head b').map(name => name.textContent),
          lefts: all('.head').map(head => head.getBoundingClientRect().left),
          weights: all('.arrow').map(arrow => parseFloat(getComputedStyle(arrow, '::before').height)),
          overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
          foreign: all('img, script, link, [src], [href], [onerror]').length,
          loads: frame.contentWindow.performance.getEntriesByType('resource').length,
          text: page.body.innerText,
        })) + ':END';
      }
      </script>
      <iframe src="page.html" width="1200" height="900" onload="look(this)"></iframe>
      """;

  private final ReportedJobs jobs;

  ExplainPageTest(@TempDir Path folder) {
    jobs = new ReportedJobs(folder);
  }

  @Test
  void showsAPipelineAndKeepsNamesAsText() throws IOException, InterruptedException {
    Path model =
        jobs.edited(
            text ->
                text.replaceAll(
                    "\"?\\b(tag_emb|hidden\\.w)([\\w@.]*)\"?", "\"" + HOSTILE + "$1$2\""));
    Path job = jobs.transpile(model, "", "--heter --auto-place");
    Outcome outcome = scull("explain", job, "--json", "--html", jobs.folder().resolve("page.html"));
    outcome.assertDone();
    JsonNode seen = probe();

    assertThat(seen.get("lanes"))
        .map(JsonNode::asText)
        .containsExactly("stage-0", "stage-1", "server-0", "server-1");
    assertThat(seen.get("lefts")).map(JsonNode::asDouble).doesNotHaveDuplicates().isSorted();
    assertThat(seen.get("overflows").asBoolean()).isFalse();
    assertThat(seen.get("shownAtFirst").asBoolean()).isFalse();
    assertThat(seen.get("shownAfterClicks").asBoolean()).isTrue();
    assertThat(seen.get("pull").asText())
        .contains(
            "make_models.py:", "[\"user\", \"item\", \"context\"]", "lookups stay on the CPU");
    assertThat(seen.get("foreign").asInt()).isZero();
    assertThat(seen.get("loads").asInt()).isZero();
    assertThat(seen.get("text").asText()).contains(HOSTILE + "tag_emb", HOSTILE + "hidden.w");

    JsonNode links = ReportedJobs.json(outcome).get("links");
    assertThat(seen.get("weights")).hasSameSizeAs(links);
    double perByte = seen.at("/weights/0").asDouble() / links.at("/0/bytes_per_step").asDouble();
    for (int i = 0; i < links.size(); i++) {
      double expected = perByte * links.get(i).get("bytes_per_step").asDouble();
      assertThat(seen.get("weights").get(i).asDouble()).isBetween(expected - 0.3, expected + 0.3);
    }
  }

  @Test
  void repeatedSlotsCollapse() throws IOException {
    Path job =
        jobs.transpile(Fixtures.shared("corpus/models/slot_dnn"), "passes: {pool-rows: false}", "");
    Path page = jobs.folder().resolve("page.html");
    scull("explain", job, "--html", page).assertDone();
    String html = Files.readString(page);
    assertThat(Pattern.compile("<pre>").matcher(html).results().count()).isGreaterThan(600);
    assertThat(Pattern.compile("class=\"group\"").matcher(html).results().count()).isLessThan(100);
  }

  private JsonNode probe() throws IOException, InterruptedException {
    Path probe = Files.writeString(jobs.folder().resolve("probe.html"), PROBE);
    Path dom = jobs.folder().resolve("dom.html");
    Path log = jobs.folder().resolve("chromium.log");
    Process browser =
        new ProcessBuilder(
                chromium(),
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--disable-dev-shm-usage",
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND",
                "--no-proxy-server",
                "--allow-file-access-from-files",
                "--user-data-dir=" + jobs.folder().resolve("profile"),
                "--dump-dom",
                probe.toUri().toString())
            .redirectOutput(dom.toFile())
            .redirectError(log.toFile())
            .start();
    try {
      assertThat(browser.waitFor(3, TimeUnit.MINUTES)).as("Chromium ends").isTrue();
    } finally {
      browser.descendants().forEach(ProcessHandle::destroyForcibly);
      browser.destroyForcibly();
    }
    Matcher found = Pattern.compile("FOUND:(%\\S+):END").matcher(Files.readString(dom));
    assertThat(found.find()).as(Files.readString(log)).isTrue();
    return new ObjectMapper().readTree(URLDecoder.decode(found.group(1), UTF_8));
  }

  private static String chromium() {
    Optional<Path> found =
        Splitter.on(File.pathSeparatorChar)
            .splitToStream(System.getenv().getOrDefault("PATH", ""))
            .flatMap(
                folder ->
                    Stream.of("chromium", "chromium-browser", "google-chrome")
                        .map(name -> Path.of(folder, name)))
            .filter(Files::isExecutable)
            .findFirst();
    assumeTrue(
        found.isPresent() || "true".equals(System.getenv("CI")), "Chromium is not installed");
    assertThat(found).as("Chromium, which CI must have").isPresent();
    return found.orElseThrow().toString();
  }
}
