package scull.job.tables;

import com.google.common.io.ByteSource;
import java.util.LinkedHashMap;
import java.util.Map;
import scull.job.runtime.GivenValues;
import scull.plan.Plan;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;

/** Where each part of a job lies in its folder. No name of the user's ever becomes a path. */
public final class JobPaths {
  /** In a heter job, the model before it is cut. */
  public static final String WHOLE = "whole";

  static final String TABLES = "tables.pbtxt";

  private JobPaths() {}

  static String input(ProgramPlan plan) {
    return ofProgram(plan, "input");
  }

  /** The starting values that the programs bring along: each file, by the path of its copy. */
  public static Map<String, ByteSource> givenValues(Plan plan) {
    Map<String, ByteSource> copies = new LinkedHashMap<>();
    plan.programs()
        .forEach(each -> copies.putAll(GivenValues.copies(each.model().source(), input(each))));
    return copies;
  }

  static String role(ProgramPlan plan) {
    return ofProgram(plan, "trainer");
  }

  static String seed(SparseTable table) {
    return "seeds/" + table.id() + ".pb";
  }

  private static String ofProgram(ProgramPlan plan, String folder) {
    return plan.index() == 0 ? folder : "program-" + plan.index() + "/" + folder;
  }
}
