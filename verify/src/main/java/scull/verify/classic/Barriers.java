package scull.verify.classic;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.plan.spec.Mode;
import scull.verify.step.Findings;
import scull.verify.symbolic.Site;

/**
 * A dry run of one trainer's program against the servers' loops. A sync server takes gradients
 * until every trainer's send barrier, and then gives weights until every trainer's fetch barrier.
 * So if each trainer keeps that order with each server, none waits for ever.
 */
record Barriers(ClassicJob job, Findings findings) {
  /** Where a trainer stands with one server. */
  enum Phase {
    SENDING(RpcOps.SEND_BARRIER),
    FETCHING(RpcOps.FETCH_BARRIER),
    DONE("next step");

    private final String awaited;

    Phase(String awaited) {
      this.awaited = awaited;
    }
  }

  void check(String file, Program program, int rank, Phase start) {
    List<Phase> phases = new ArrayList<>(Collections.nCopies(job.servers().size(), start));
    for (Site site : Site.ofBlock(file, program, 0)) {
      Op op = site.op();
      boolean isBarrier =
          op.type().equals(RpcOps.SEND_BARRIER) || op.type().equals(RpcOps.FETCH_BARRIER);
      if (!isBarrier && !op.type().equals(RemoteOps.SEND) && !op.type().equals(RpcOps.RECV)) {
        continue;
      }
      if (op.integer("trainer_id", 0) != rank) {
        findings.message(site.describe(), "trainer_id must be " + rank);
      }
      if (job.mode() != Mode.SYNC) {
        if (isBarrier) {
          findings.deadlock(site.describe(), "only sync servers answer a barrier");
        }
        continue;
      }
      Phase needed = op.type().startsWith("send") ? Phase.SENDING : Phase.FETCHING;
      for (String endpoint : op.texts(isBarrier ? "endpoints" : RpcOps.ENDPOINT_MAP)) {
        int server = job.endpoints().indexOf(endpoint);
        if (server < 0 || server >= phases.size()) {
          findings.message(site.describe(), "no server has the endpoint \"" + endpoint + "\"");
        } else if (phases.get(server) != needed) {
          findings.deadlock(
              site.describe(),
              "server "
                  + server
                  + " does not answer this "
                  + op.type()
                  + " before the "
                  + phases.get(server).awaited);
          return;
        } else if (isBarrier) {
          phases.set(server, needed == Phase.SENDING ? Phase.FETCHING : Phase.DONE);
        }
      }
    }
    for (int server = 0; server < phases.size() && job.mode() == Mode.SYNC; server++) {
      if (phases.get(server) != Phase.DONE) {
        findings.deadlock(
            file,
            "server "
                + server
                + " waits for a "
                + phases.get(server).awaited
                + " that never comes");
      }
    }
  }
}
