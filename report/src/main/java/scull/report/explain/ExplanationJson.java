package scull.report.explain;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import scull.job.json.Json;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Link;
import scull.report.explain.Explanation.Lookups;
import scull.report.explain.Explanation.Message;
import scull.report.explain.Explanation.OpGroup;
import scull.report.explain.Explanation.Parameter;
import scull.report.explain.Explanation.Saving;
import scull.report.explain.Explanation.Section;
import scull.report.explain.Explanation.Table;
import scull.report.text.DiagnosticJson;

/** An explanation as JSON, with every name and every op. Sizes are whole bytes. */
public final class ExplanationJson {
  private ExplanationJson() {}

  public static String render(Explanation job) {
    return Json.write(
        object(
            "job",
            job.job(),
            "runtime",
            job.runtime(),
            "mode",
            job.mode(),
            "servers",
            job.servers(),
            "trainers",
            job.trainers(),
            "batch_size",
            job.batch().size(),
            "sequence_length",
            job.batch().sequenceLength(),
            "parameters",
            Lists.transform(job.parameters(), ExplanationJson::parameter),
            "per_trainer",
            job.perTrainer(),
            "tables",
            Lists.transform(job.tables(), ExplanationJson::table),
            "lookups",
            Lists.transform(job.lookups(), ExplanationJson::lookups),
            "passes",
            Lists.transform(job.passes(), ExplanationJson::saving),
            "roles",
            Lists.transform(job.lanes(), ExplanationJson::lane),
            "links",
            Lists.transform(job.links(), ExplanationJson::link),
            "assumptions",
            job.assumptions(),
            "warnings",
            DiagnosticJson.of(job.warnings())));
  }

  private static Object parameter(Parameter parameter) {
    return object(
        "name",
        parameter.name(),
        "home",
        parameter.home(),
        "reason",
        parameter.reason(),
        "verdict",
        parameter.verdict(),
        "differences",
        parameter.differences());
  }

  private static Object table(Table table) {
    return object(
        "name",
        table.name(),
        "kind",
        table.kind(),
        "layout",
        table.layout(),
        "rule",
        table.rule(),
        "bytes",
        Math.round(table.bytes()));
  }

  private static Object lookups(Lookups lookups) {
    return object(
        "table",
        lookups.table(),
        "lookups",
        lookups.lookups(),
        "pulls",
        lookups.pulls(),
        "not_fused",
        lookups.reasons());
  }

  private static Object saving(Saving saving) {
    Map<String, Object> pass = object("role", saving.role());
    pass.putAll(saving.pass().json());
    return pass;
  }

  private static Object lane(Lane lane) {
    return object(
        "name",
        lane.name(),
        "kind",
        lane.kind(),
        "processes",
        lane.processes(),
        "device",
        lane.device(),
        "memory_bytes",
        Math.round(lane.bytes()),
        "memory",
        Lists.transform(
            lane.memory(),
            held ->
                object(
                    "what", held.what(), "names", held.names(), "bytes", Math.round(held.bytes()))),
        "ops",
        lane.sections().stream()
            .flatMap(section -> section.groups().stream().map(group -> group(section, group)))
            .toList());
  }

  private static Object group(Section section, OpGroup group) {
    return object(
        "part",
        section.title(),
        "type",
        group.type(),
        "source",
        group.source(),
        "why",
        group.why(),
        "at",
        Lists.transform(group.ops(), op -> List.of(op.block(), op.index())));
  }

  private static Object link(Link link) {
    return object(
        "from",
        link.from(),
        "to",
        link.to(),
        "bytes_per_step",
        Math.round(link.bytes()),
        "rpc_limit_bytes",
        link.limit(),
        "messages",
        Lists.transform(link.messages(), ExplanationJson::message));
  }

  private static Object message(Message message) {
    return object(
        "what",
        message.what(),
        "names",
        message.names(),
        "why",
        message.why(),
        "bytes_per_step",
        Math.round(message.bytes()),
        "largest_rpc_bytes",
        Math.round(message.largest()));
  }
}
