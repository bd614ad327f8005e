package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// newCaller returns the way to run the handlers of package service for the pipeline.
func (s *session) newCaller() (*service.Command, error) {
	settings, err := s.agent()
	if err != nil {
		return nil, err
	}
	return &service.Command{
		ConfigPath: s.configPath,
		Settings:   settings,
		Load:       s.loadToStandIn,
		Notify:     func(text string) { fmt.Fprintln(s.stderr, printableLines(text)) },
	}, nil
}

// loadToStandIn loads the pipeline for a command that finds no agent running.
func (s *session) loadToStandIn(writes bool) (*engine.Engine, error) {
	if !writes {
		return s.load()
	}
	// What an agent logs as it starts and stops is not a command's output.
	s.log = slog.New(slog.NewTextHandler(s.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return s.loadToWrite()
}

// ask runs a handler that reports no progress. It also returns the pipeline's [agent] table, for printing.
func ask[Request, Result any](
	ctx context.Context, s *session, handler *service.Handler[Request, Result], request Request,
) (Result, config.Agent, error) {
	caller, err := s.newCaller()
	if err != nil {
		var none Result
		return none, config.Agent{}, err
	}
	result, err := handler.Call(ctx, caller, request, nil)
	return result, caller.Settings, err
}

// act runs a handler that changes something, until a signal. It shows the progress under the name activity.
func act[Request, Result any](
	s *session, activity string, handler *service.Handler[Request, Result], request Request,
) (Result, error) {
	var result Result
	err := s.withProgress(activity, func(ctx context.Context, caller *service.Command, progress api.Progress) error {
		var err error
		result, err = handler.Call(ctx, caller, request, progress)
		return err
	})
	return result, err
}

func (s *session) withProgress(activity string, work func(context.Context, *service.Command, api.Progress) error) error {
	caller, err := s.newCaller()
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	bar := s.progress(activity)
	defer bar.end()
	return work(ctx, caller, func(update api.Update) { bar.set(update.Done, update.Total) })
}

// withDamage returns the error of a command that has printed a result, beside which
// its handler may have returned an error for damage in the store.
func withDamage(printErr, damage error) error {
	if damage == nil {
		return printErr
	}
	if errors.Is(printErr, errNotFine) {
		return damage // which then is all that there is to say
	}
	return errors.Join(printErr, damage)
}
